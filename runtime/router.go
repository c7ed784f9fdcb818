package runtime

import (
	"context"
	"fmt"

	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

// Router picks a handler by the key that a message was first published with.
// Add every handler, then subscribe with Dispatch. The zero value is ready to use.
type Router struct {
	exact    map[string]Handler
	patterns []string
}

// Handle adds a handler for a routing key or a topic pattern ("*" is one word,
// "#" any number). An exact key wins, and then the pattern that was added first.
// Like http.ServeMux, it panics if pattern has a handler already.
func (r *Router) Handle(pattern string, handler Handler) {
	if _, taken := r.exact[pattern]; taken || handler == nil {
		panic(fmt.Sprintf("Router.Handle: %q needs exactly one handler", pattern))
	}
	if r.exact == nil {
		r.exact = map[string]Handler{}
	}
	r.exact[pattern] = handler
	r.patterns = append(r.patterns, pattern)
}

// Dispatch is the router as a Handler. A message that matches nothing is a Permanent failure.
func (r *Router) Dispatch(ctx context.Context, d Delivery) error {
	if handler, ok := r.exact[d.Key]; ok {
		return handler(ctx, d)
	}
	for _, pattern := range r.patterns {
		if wire.TopicMatches(pattern, d.Key) {
			return r.exact[pattern](ctx, d)
		}
	}
	return Permanent(fmt.Errorf("no handler for routing key %q", d.Key))
}
