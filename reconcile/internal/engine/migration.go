package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/messages"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// passes reports whether the broker has closed the connection for a fault of its own, or at a limit
// against which it still counts the channels of an earlier one.
func passes(err error) bool {
	code := messages.ReplyCode(err)
	return code == amqp.InternalError || code == amqp.NotAllowed
}

// applyMigrating starts over after a fault that passes. That is a rerun like any other.
func (r *Run) applyMigrating(ctx context.Context, steps []topology.Change) error {
	const attemptsAtMost = 3
	r.setOutcomes(steps)
	vhosts := slices.Sorted(maps.Keys(r.jobsOf(steps)))
	err := r.applyLocked(ctx, vhosts)
	for attempt := 1; attempt < attemptsAtMost && passes(err) && sleep.For(ctx, time.Second) == nil; attempt++ {
		r.options.Log.Warn("the broker has closed the connection; starting over", "cause", err)
		err = r.applyLocked(ctx, vhosts)
	}
	r.reportMigrations()
	switch {
	case migrate.IsRefusal(err):
		return fmt.Errorf("%w: %w", ErrBlocked, err)
	case err != nil && len(r.observed.Migrations.Unfinished) > 0:
		return fmt.Errorf("%w; a migration is unfinished: its messages, and new ones, wait in the queues named %s* until apply runs again", err, names.MigrationPrefix)
	}
	return err
}

// applyLocked takes the locks in one order, and plans again: whoever held them may have changed anything.
func (r *Run) applyLocked(ctx context.Context, vhosts []string) error {
	r.client.DropLinks()
	options := messages.Options{Client: r.client, Operator: r.observed.Operator, Patience: r.options.DrainTimeout, Log: r.options.Log}
	for _, vhost := range vhosts {
		session, err := migrate.Open(ctx, options, vhost)
		if err != nil {
			return err
		}
		defer session.Close()
		var done func()
		ctx, done = session.During(ctx)
		defer done()
		r.sessions[vhost] = session
		defer delete(r.sessions, vhost)
		if err := r.endAbandonedPauses(ctx, vhost); err != nil { // the run that held the lock may have been killed meanwhile
			return err
		}
	}
	if err := r.observe(ctx); err != nil {
		return err
	}
	steps, err := r.planAgain(ctx)
	if err != nil {
		return err
	}
	if len(r.jobs) == 0 {
		r.report.Changes = slices.Clone(steps) // what the other run has done is not this one's to report
	}
	if len(steps) > 0 {
		err = r.apply(ctx, steps)
	}
	if err != nil && !migrate.IsRefusal(err) {
		return err
	}
	for _, vhost := range vhosts {
		if absent := r.sessions[vhost].AwaitConsumers(ctx, r.jobsRunIn(vhost)); absent != nil && err != nil {
			return fmt.Errorf("%s; %w", err.Error(), absent)
		} else if absent != nil {
			return absent
		}
	}
	return err
}

func (r *Run) endAbandonedPauses(ctx context.Context, lockedVHost string) error {
	if !r.desired.Writes || !r.observed.Operator.Has("administrator") {
		return nil
	}
	return r.client.EndAbandonedPauses(ctx, lockedVHost)
}

// build runs every step but the deletions. It has the broker try each new definition before it changes anything.
func (r *Run) build(ctx context.Context, steps []topology.Change) error {
	jobs := r.jobsOf(steps)
	vhosts := slices.Sorted(maps.Keys(jobs))
	for _, vhost := range vhosts {
		if r.sessions[vhost] == nil {
			return fmt.Errorf("vhost %s has come to need a migration since this run began; run it again", topology.Show(vhost))
		}
		if err := r.sessions[vhost].Prepare(ctx, rules.Survey(r.observed.Snapshot, vhost, r.desired.Topology), jobs[vhost]); err != nil {
			return err
		}
	}
	first, afterSwaps := r.around(steps, jobs)
	if err := r.create(ctx, first); err != nil {
		return err
	}
	for _, vhost := range vhosts {
		r.noteJobs(jobs[vhost])
		if err := r.sessions[vhost].Run(ctx, jobs[vhost], func(ctx context.Context) error { return r.create(ctx, afterSwaps[vhost]) }); err != nil {
			return err
		}
	}
	return nil
}
