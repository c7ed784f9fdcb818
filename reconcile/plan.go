package reconcile

import (
	"context"
	"errors"
	"fmt"
	"strings"

	planner "github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/lint"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Plan shows what Apply would do with the same options, and writes nothing.
// It fails with ErrBlocked where Apply would.
func Plan(ctx context.Context, options Options) (*Result, error) {
	return verb{plan: (*run).planApply}.do(ctx, options)
}

// Drift is Plan that fails with ErrDrift where the broker differs from the file in any way.
func Drift(ctx context.Context, options Options) (*Result, error) {
	result, err := Plan(ctx, options)
	if errors.Is(err, ErrBlocked) || err == nil && result.Drifted() {
		err = ErrDrift
	}
	return result, err
}

func (r *run) planApply(ctx context.Context) (*topology.Plan, error) {
	if err := r.read(ctx, r.declared()); err != nil {
		return nil, err
	}
	return r.planFromSnapshot(ctx)
}

func (r *run) planFromSnapshot(ctx context.Context) (*topology.Plan, error) {
	if r.manifest.Report(lint.CheckVersion(r.wanted, r.live.Server.Version, r.live.Topology)...); !r.manifest.Valid() {
		return nil, ErrInvalid
	}
	plan := r.withUnfinished(r.diff())
	plan.Notes = append(plan.Notes, partitionNotes(r.wanted, r.migrations.Settled)...)
	if err := r.weigh(ctx, plan); err != nil {
		return nil, err
	}
	r.blockUnsupported(ctx, plan)
	r.blockLockout(plan)
	return plan, nil
}

// diff compares the file with the latest snapshot, in which a migration's helpers stand for their subjects.
func (r *run) diff() *topology.Plan {
	plan := planner.Diff(r.wanted, r.migrations.Settled, planner.DiffOptions{Prune: r.options.Prune, Operator: r.live.Operator.Name})
	if len(r.options.Queues) > 0 {
		keepOnly(plan, concerning(r.wanted, r.options.Queues))
	}
	return plan
}

// weigh notes what is at stake in each queue, and blocks what needs a switch that is off.
func (r *run) weigh(ctx context.Context, plan *topology.Plan) error {
	changes, freshness := liveQueueChanges(plan), broker.Glance
	for _, change := range changes {
		if r.guarded(change) {
			freshness = broker.Current
		}
	}
	if err := r.measure(ctx, changes, freshness); err != nil {
		return err
	}
	if err := r.addHeld(ctx, changes); err != nil {
		return err
	}
	for _, change := range changes {
		if r.guarded(change) {
			blockIfBusy(change)
		}
	}
	return r.weighMigrations(ctx, plan)
}

// guarded reports whether change deletes a queue that must be idle.
func (r *run) guarded(change *topology.Change) bool {
	return change.Action == topology.Delete && change.Target.Kind == topology.KindQueue && !r.options.AllowDestructive
}

// blockIfBusy also blocks a queue that goes with its vhost unseen: that is an exclusive one, so its owner is connected.
func blockIfBusy(change *topology.Change) {
	if !change.Load.Idle() || change.Implied {
		change.Blocked = &topology.Blocker{Needs: topology.AllowDestructive, Reason: "the queue is in use, with " + change.Load.String()}
	}
}

// blockUnsupported names what the broker cannot take, such as a missing plugin, before anything changes.
func (r *run) blockUnsupported(ctx context.Context, plan *topology.Plan) {
	types, lacking := map[topology.ExchangeType]bool{}, map[string]bool{}
	for _, known := range r.live.Server.ExchangeTypes {
		types[known.Name] = true
	}
	for i := range plan.Changes {
		change := &plan.Changes[i]
		if exchange, ok := change.To.(*topology.Exchange); ok && len(types) > 0 && !types[exchange.Type] {
			change.Blocked = &topology.Blocker{Reason: fmt.Sprintf("the broker has no exchange type %q; enable the plugin that provides it", exchange.Type)}
		}
		if binding, ok := change.To.(*topology.Binding); ok && len(binding.Arguments) > 0 && strings.Contains(binding.RoutingKey, "~") {
			change.Blocked = &topology.Blocker{Reason: `a binding with arguments and a "~" in its key can make RabbitMQ fail to list the vhost's bindings; change the key`}
		}
		if plugin := change.Target.Kind.Plugin; plugin != "" && change.Action == topology.Create {
			if _, asked := lacking[plugin]; !asked {
				lacking[plugin] = r.broker.LacksPlugin(ctx, plugin)
			}
			if lacking[plugin] {
				change.Blocked = &topology.Blocker{Reason: "the plugin " + plugin + " is not enabled; run: rabbitmq-plugins enable " + plugin}
			}
		}
	}
}
