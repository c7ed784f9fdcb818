package reconcile

import (
	"context"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"
)

// Destroy deletes what the files declare, messages and all, and then each
// vhost in which nothing foreign is left; with Prune, regardless. Users and the
// vhost "/" stay. It needs AllowDestructive and Approve, unless DryRun is set.
func Destroy(ctx context.Context, options Options) (*Result, error) {
	return verb{name: "destroy", goal: plan.Destroy, executes: true}.do(ctx, options)
}
