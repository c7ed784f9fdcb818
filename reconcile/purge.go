package reconcile

import (
	"context"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"
)

// Purge drops the ready messages of the declared and generated queues, or of
// those in Queues alone. It needs AllowDestructive and Approve, unless DryRun is set.
func Purge(ctx context.Context, options Options) (*Result, error) {
	return verb{name: "purge", goal: plan.Purge, executes: true}.do(ctx, options)
}
