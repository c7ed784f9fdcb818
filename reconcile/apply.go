package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Apply makes the broker hold what the files declare, and succeeds only once
// it has read that back. A blocked plan changes nothing. After any other
// failure each change has its Outcome, and a second Apply finishes the job.
func Apply(ctx context.Context, options Options) (*Result, error) {
	return verb{plan: (*run).planBetweenMigrations, write: (*run).apply}.do(ctx, options)
}

// Ensure is Apply for a service's start. Its error holds all that went wrong,
// faults in the file and blocked changes included, ready to be logged.
func Ensure(ctx context.Context, options Options) error {
	result, err := Apply(ctx, options)
	if err == nil {
		return nil
	}
	for _, diagnostic := range result.Diagnostics {
		err = fmt.Errorf("%w\n%s", err, diagnostic)
	}
	for _, change := range result.whole().Changes {
		if change.Blocked != nil {
			err = fmt.Errorf("%w\n%s %s: %s", err, change.Action, change.Target, change.Blocked)
		}
	}
	return err
}

func (r *run) planBetweenMigrations(ctx context.Context) (*topology.Plan, error) {
	if err := r.readBetweenMigrations(ctx, r.declared()); err != nil {
		return nil, err
	}
	return r.planFromSnapshot(ctx)
}

func (r *run) apply(ctx context.Context) error {
	if jobs := r.jobsOf(r.plan.Changes); len(jobs) > 0 {
		return r.applyLocked(ctx, slices.Sorted(maps.Keys(jobs)))
	}
	return r.converge(ctx, r.applyChanges, r.diff)
}

// applyChanges makes all that is new before it deletes anything.
func (r *run) applyChanges(ctx context.Context, changes []topology.Change) error {
	if err := r.create(ctx, changes); err != nil {
		return err
	}
	return r.delete(ctx, changes)
}

func (r *run) create(ctx context.Context, changes []topology.Change) error {
	operations := slices.DeleteFunc(operationsOf(changes), func(o broker.Operation) bool { return o.Action == topology.Delete })
	for i, operation := range operations {
		if binding, ok := operation.Object.(*topology.Binding); ok {
			operations[i].Object = r.migrations.Redirect(binding)
		}
	}
	return r.write(ctx, operations)
}

func (r *run) delete(ctx context.Context, changes []topology.Change) error {
	if err := r.proveIdle(ctx, changes); err != nil {
		return err
	}
	deletions := slices.DeleteFunc(operationsOf(changes), func(o broker.Operation) bool { return o.Action != topology.Delete })
	for i := range deletions {
		deletions[i].IfIdle = !r.options.AllowDestructive
	}
	return r.write(ctx, deletions)
}

// proveIdle cuts the inflow of each queue that may only go if idle, and looks
// again. If one is in use after all, they all get their bindings back.
func (r *run) proveIdle(ctx context.Context, changes []topology.Change) error {
	var queues []*topology.Change
	guarded := map[topology.Ref]bool{}
	for i := range changes {
		if change := &changes[i]; r.guarded(change) {
			queues, guarded[change.Target] = append(queues, change), true
		}
	}
	var cut, restore []broker.Operation
	for binding := range topology.All[*topology.Binding](r.live.Topology) {
		if guarded[binding.To()] {
			cut = append(cut, broker.Operation{Action: topology.Delete, Object: binding})
			restore = append(restore, broker.Operation{Action: topology.Create, Object: binding})
		}
	}
	err := r.write(ctx, cut)
	if err == nil {
		err = r.measure(ctx, queues, broker.Settled)
	}
	for _, change := range queues {
		if err == nil && !change.Load.Idle() {
			blockIfBusy(change)
			err = fmt.Errorf("%w: %s turned out to be in use, so nothing was deleted", ErrBlocked, change.Target)
		}
	}
	if err != nil {
		ctx, cancel := afterwards(ctx)
		defer cancel()
		return errors.Join(err, r.write(ctx, restore))
	}
	return nil
}
