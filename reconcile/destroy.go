package reconcile

import (
	"context"
	"slices"

	planner "github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Destroy deletes what the files declare, messages and all, and then each
// vhost in which nothing foreign is left; with Prune, regardless. Users and the
// vhost "/" stay. It needs AllowDestructive and Approve, unless DryRun is set.
func Destroy(ctx context.Context, options Options) (*Result, error) {
	return verb{plan: (*run).planDestroy, write: (*run).destroy, destructive: "destroy"}.do(ctx, options)
}

func (r *run) planDestroy(ctx context.Context) (*topology.Plan, error) {
	operator, _, err := r.broker.Survey(ctx)
	if err != nil {
		return nil, err
	}
	// Another team's policy or shovel is foreign too, though the file never mentions the kind.
	extent := r.declared()
	extent.Scopes = slices.Concat(extent.Scopes, operator.Readable(extent.VHosts, false))
	if err := r.readBetweenMigrations(ctx, extent); err != nil {
		return nil, err
	}
	plan := r.withHelpers(r.diffDestroy())
	return plan, r.measure(ctx, liveQueueChanges(plan), broker.Glance)
}

func (r *run) diffDestroy() *topology.Plan {
	wanted, options := r.wanted, planner.DiffOptions{Prune: r.options.Prune, Operator: r.live.Operator.Name}
	if queues := r.options.Queues; len(queues) > 0 { // these alone: what they generate may be shared
		unnamed := func(ref topology.Ref) bool {
			return ref.Kind != topology.KindQueue || !slices.Contains(queues, ref.Name)
		}
		wanted, options.Prune = wanted.Filter(func(object topology.Object) bool { return !unnamed(object.Ref()) }), false
		wanted.Retired = slices.DeleteFunc(slices.Clone(wanted.Retired), func(r topology.Retirement) bool { return unnamed(r.Ref) })
	}
	return planner.DestroyPlan(wanted, r.migrations.Settled, options, !r.live.Operator.Has("administrator"))
}

func (r *run) destroy(ctx context.Context) error {
	carryOut := func(ctx context.Context, changes []topology.Change) error { return r.write(ctx, operationsOf(changes)) }
	return r.converge(ctx, carryOut, r.stillThere)
}

// stillThere is the part of the approved plan whose targets exist. Planning anew could widen it.
func (r *run) stillThere() *topology.Plan {
	left := &topology.Plan{}
	for _, change := range r.plan.Changes {
		if change.From = r.live.Get(change.Target); change.From != nil {
			left.Changes = append(left.Changes, change)
		}
	}
	return left
}
