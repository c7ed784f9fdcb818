package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const defaultWait = 5 * time.Minute

// Wait blocks until the broker holds all that the files declare, and writes
// nothing. When Timeout passes it fails with ErrDrift, and the plan says what
// is missing; or with the broker's error, if it could not be read.
func Wait(ctx context.Context, options Options) (*Result, error) {
	options.Timeout = cmp.Or(options.Timeout, defaultWait)
	result, err := verb{plan: (*run).await}.do(ctx, options)
	if err == nil && result.Drifted() {
		err = fmt.Errorf("%w after waiting %s", ErrDrift, options.Timeout)
	}
	return result, err
}

// await outlasts a refused login too: the run that it waits for may be the one that makes this user.
func (r *run) await(ctx context.Context) (*topology.Plan, error) {
	deadline, said := time.Now().Add(r.options.Timeout), ""
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		plan, err := r.missing(ctx, deadline)
		if err == nil && len(plan.Changes) == 0 || time.Now().Add(pause).After(deadline) {
			return plan, err
		}
		state := fmt.Sprint(err)
		if err == nil {
			first := plan.Changes[0].Target
			state = fmt.Sprintf("%s missing or different, such as %s in vhost %s", topology.Count(len(plan.Changes), "object"), first, topology.Show(first.VHost))
		}
		if state != said {
			r.log.Info("waiting", "for", state)
		}
		said = state
		if err := sleep.For(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// missing passes over the kinds that the user's tags do not let them see: a service's own user must be able to wait.
func (r *run) missing(ctx context.Context, deadline time.Time) (*topology.Plan, error) {
	const lastLook = 5 * time.Second
	ctx, cancel := context.WithDeadlineCause(ctx, deadline.Add(lastLook), errors.New("the broker did not answer in time"))
	defer cancel()
	var operator broker.Operator
	if len(r.wanted.Mentioned) > 0 { // most files have no such kinds, and each pod's start would pay for asking
		var err error
		if operator, _, err = r.broker.Survey(ctx); err != nil {
			return nil, err
		}
	}
	hidden := func(kind *topology.Kind) bool {
		return kind != topology.KindVHost && kind.Tag() != "" && !operator.Has(kind.Tag())
	}
	scopes := slices.DeleteFunc(slices.Clone(r.wanted.Mentioned), func(scope topology.Scope) bool { return hidden(scope.Kind) })
	if err := r.read(ctx, broker.Extent{VHosts: r.wanted.VHosts(), Scopes: scopes}); err != nil {
		return nil, err
	}
	plan := r.withUnfinished(r.diff())
	plan.Undeclared = nil
	plan.Changes = slices.DeleteFunc(plan.Changes, func(c topology.Change) bool { return c.Action == topology.Delete || hidden(c.Target.Kind) })
	if len(scopes) < len(r.wanted.Mentioned) {
		plan.Notes = append(plan.Notes, fmt.Sprintf("kinds that user %q has no tag to read, such as users or policies, were not waited for", operator.Name))
	}
	return plan, nil
}
