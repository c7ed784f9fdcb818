// Package sleep waits in a way that a context can end.
package sleep

import (
	"context"
	"time"
)

// For waits, unless ctx ends first. Then it returns the cause.
func For(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return context.Cause(ctx)
}
