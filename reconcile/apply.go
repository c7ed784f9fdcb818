package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Apply makes the broker hold what the files declare, and succeeds only once
// it has read that back. A blocked plan changes nothing. After any other
// failure each change has its Outcome, and a second Apply finishes the job.
func Apply(ctx context.Context, options Options) (*Result, error) {
	return verb{plan: (*run).planApply, write: (*run).apply}.do(ctx, options)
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

func (r *run) apply(ctx context.Context) error { return r.converge(ctx, r.applyChanges, r.diff) }

// applyChanges makes all that is new before it deletes anything.
func (r *run) applyChanges(ctx context.Context, changes []topology.Change) error {
	isDeletion := func(change topology.Change) bool { return change.Action == topology.Delete }
	if err := r.write(ctx, operationsOf(slices.DeleteFunc(slices.Clone(changes), isDeletion))); err != nil {
		return err
	}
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
