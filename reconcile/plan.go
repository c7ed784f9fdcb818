package reconcile

import (
	"context"
	"errors"
)

// Plan shows what Apply would do with the same options, and writes nothing.
// It fails with ErrBlocked where Apply would, but for the rights of the user, who need only be able to read.
func Plan(ctx context.Context, options Options) (*Result, error) {
	return verb{}.do(ctx, options)
}

// Drift is Plan that fails with ErrDrift where the broker differs from the file in any way.
func Drift(ctx context.Context, options Options) (*Result, error) {
	result, err := Plan(ctx, options)
	if errors.Is(err, ErrBlocked) || err == nil && result.Drifted() {
		err = ErrDrift
	}
	return result, err
}
