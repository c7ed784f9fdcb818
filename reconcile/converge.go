package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const progressEvery = 2 * time.Second

// converge carries out the plan, reads the broker again, and goes round once
// more for what is left: a racing run, or a twin of a binding, can leave something.
func (r *run) converge(ctx context.Context, carryOut func(context.Context, []topology.Change) error, replan func() *topology.Plan) error {
	const rounds = 3
	reviewed := map[topology.Ref]topology.Action{}
	for _, change := range r.plan.Changes {
		reviewed[change.Target] = change.Action
	}
	left := r.plan.Changes
	for round := 1; ; round++ {
		failure := carryOut(ctx, left)
		if err := r.readBack(ctx, failure != nil); err != nil {
			r.goByConfirmations()
			return cmp.Or(failure, fmt.Errorf("confirm the changes: %w", err))
		}
		left = replan().Changes
		r.setOutcomes(left)
		if failure != nil || len(left) == 0 {
			return failure
		}
		for _, change := range left {
			harmless := change.Action == topology.Create || change.Action == topology.Update
			if round == rounds || !harmless && reviewed[change.Target] != change.Action {
				return fmt.Errorf("read back, the broker still needs %s, such as: %s %s %v; is something else changing it?",
					topology.Count(len(left), "change"), change.Action, change.Target, change.Fields)
			}
		}
	}
}

// readBack is brief after a failure, when the broker may be gone or the process about to be killed.
func (r *run) readBack(ctx context.Context, failed bool) error {
	if failed {
		var cancel context.CancelFunc
		ctx, cancel = afterwards(ctx)
		defer cancel()
	}
	return r.read(ctx, r.declared())
}

// afterwards gives the few seconds that tidying up may take once ctx has ended.
func afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
}

// setOutcomes marks the changes that are left as not done, and the rest as done.
func (r *run) setOutcomes(left []topology.Change) {
	pending := map[topology.Ref]bool{}
	for _, change := range left {
		pending[change.Target] = true
	}
	for i := range r.plan.Changes {
		change := &r.plan.Changes[i]
		if change.Outcome = topology.Done; pending[change.Target] {
			change.Outcome = topology.NotDone
		}
	}
}

// goByConfirmations sets the outcomes where reading the broker cannot: a write without an answer may have happened.
func (r *run) goByConfirmations() {
	for i := range r.plan.Changes {
		change := &r.plan.Changes[i]
		change.Outcome = topology.Unknown
		if action, _ := r.confirmed.Load(change.Target); action == change.Action {
			change.Outcome = topology.Done
		}
	}
}

// operationsOf gives the calls that changes need. A replacement is no single call, and has none.
func operationsOf(changes []topology.Change) []broker.Operation {
	operations := make([]broker.Operation, 0, len(changes))
	for _, change := range changes {
		if !change.Implied && change.Action != topology.Replace {
			operations = append(operations, broker.Operation{Action: change.Action, Object: cmp.Or(change.To, change.From)})
		}
	}
	return operations
}

// write shows progress while a long batch runs.
func (r *run) write(ctx context.Context, operations []broker.Operation) error {
	var written, lastShown atomic.Int64
	start := time.Now()
	return r.broker.Write(ctx, operations, func(operation broker.Operation) {
		r.confirmed.Store(operation.Object.Ref(), operation.Action)
		r.log.Debug("written", "change", operation)
		count, tick := written.Add(1), int64(time.Since(start)/progressEvery)
		if last := lastShown.Load(); tick > last && lastShown.CompareAndSwap(last, tick) {
			r.log.Info("writing", "done", count, "of", len(operations))
		}
	})
}
