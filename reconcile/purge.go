package reconcile

import (
	"context"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Purge drops the ready messages of the declared and generated queues, or of
// those in Queues alone. It needs AllowDestructive and Approve, unless DryRun is set.
func Purge(ctx context.Context, options Options) (*Result, error) {
	return verb{plan: (*run).planPurge, write: (*run).purge, destructive: "purge"}.do(ctx, options)
}

func (r *run) planPurge(ctx context.Context) (*topology.Plan, error) {
	if err := r.readBetweenMigrations(ctx, broker.Extent{VHosts: r.wanted.VHosts(), NoBindings: true}); err != nil {
		return nil, err
	}
	plan := &topology.Plan{}
	for queue := range topology.All[*topology.Queue](r.wanted) {
		live := r.migrations.Settled.Queue(queue.VHost, queue.Name)
		switch {
		case live == nil, len(r.options.Queues) > 0 && !slices.Contains(r.options.Queues, queue.Name):
		case r.options.DebugOnly && (queue.Origin == nil || queue.Origin.Block != topology.BlockDebug):
		case live.Type == topology.Stream:
			plan.Notes = append(plan.Notes, live.Ref().String()+" is a stream, which RabbitMQ cannot purge")
		case r.migrations.Unfinished[queue.Ref()] != nil:
			blocked := &topology.Blocker{Reason: whyUnfinished + ", and would bring messages back; finish it with apply first"}
			plan.Changes = append(plan.Changes, topology.Change{Action: topology.Purge, Target: queue.Ref(), From: live, Blocked: blocked})
		default:
			plan.Changes = append(plan.Changes, topology.Change{Action: topology.Purge, Target: queue.Ref(), Origin: queue.Origin, From: live})
		}
	}
	plan.Sort()
	return plan, r.measure(ctx, liveQueueChanges(plan), broker.Glance)
}

// purge takes the broker's confirmation as the outcome: a queue that is in use never reads as empty afterwards.
func (r *run) purge(ctx context.Context) error {
	defer r.goByConfirmations()
	return r.write(ctx, operationsOf(r.plan.Changes))
}
