package runtime

import (
	"context"

	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
)

// Outgoing is a message about to be published.
type Outgoing = confirm.Message

// Hooks see every message, for metrics and tracing. Each may be nil. They are
// called concurrently, and the function that one returns is called exactly once.
type Hooks struct {
	// Publish runs before a publisher sends m, and may add to its Headers.
	// done gets the result. Retries and dead letters keep those headers.
	Publish func(ctx context.Context, m *Outgoing) (done func(error))
	// Handle runs before a handler, and returns the handler's context. done gets
	// what became of the message, and the handler's error.
	Handle func(ctx context.Context, d Delivery) (handlerCtx context.Context, done func(Outcome, error))
}
