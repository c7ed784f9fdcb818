package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// jobsOf gives, by vhost, the migrations that steps need. An unfinished one is finished before its subject is deleted.
func (r *Run) jobsOf(steps []topology.Change) map[string][]*migrate.Job {
	jobs, bySubject := map[string][]*migrate.Job{}, map[topology.Ref]*migrate.Job{}
	for _, step := range steps {
		finishes := isDeletion(step) && r.observed.Migrations.Unfinished[step.Target] != nil
		if step.Action != topology.Replace && !finishes {
			continue
		}
		job := &migrate.Job{To: step.To, Backlog: step.Load != nil && step.Load.Messages > 0}
		if finishes {
			job.To = step.From
		}
		jobs[step.Target.VHost] = append(jobs[step.Target.VHost], job)
		bySubject[step.Target] = job
	}
	for _, step := range steps {
		job := bySubject[topology.ExchangeRef(step.Target.VHost, step.Target.Name)]
		switch {
		case job == nil || step.Target.Kind != topology.KindBinding || step.Implied:
		case step.Action == topology.Create:
			job.Bind = append(job.Bind, step.To.(*topology.Binding))
		default:
			job.Unbind = append(job.Unbind, step.Target)
		}
	}
	return jobs
}

// applyMigrating takes the locks in one order, and plans again: whoever held them may have changed anything.
func (r *Run) applyMigrating(ctx context.Context, steps []topology.Change) error {
	r.setOutcomes(steps)
	options := migrate.Options{Client: r.client, Operator: r.observed.Operator, Patience: r.options.DrainTimeout, Log: r.options.Log}
	for _, vhost := range slices.Sorted(maps.Keys(r.jobsOf(steps))) {
		session, err := migrate.Open(ctx, options, vhost)
		if err != nil {
			return err
		}
		defer session.Close()
		if err := session.Lock(ctx); err != nil {
			return err
		}
		var done func()
		ctx, done = session.During(ctx)
		defer done()
		r.sessions[vhost] = session
	}
	if err := r.observe(ctx); err != nil {
		return err
	}
	steps, err := r.planAgain(ctx)
	if err != nil {
		return err
	}
	r.report.Changes = slices.Clone(steps) // what the other run has done is not this one's to report
	if len(steps) == 0 {
		return nil
	}
	err = r.apply(ctx, steps)
	if _, refused := errors.AsType[*migrate.Refusal](err); refused {
		return fmt.Errorf("%w: %w", ErrBlocked, err)
	}
	if err != nil && len(r.observed.Migrations.Unfinished) > 0 {
		return fmt.Errorf("%w; a migration is unfinished: its messages, and new ones, wait in the queues named %s* until apply runs again", err, names.MigrationPrefix)
	}
	return err
}

// build runs every step but the deletions. It has the broker try each new definition before it changes anything.
func (r *Run) build(ctx context.Context, steps []topology.Change) error {
	jobs := r.jobsOf(steps)
	vhosts := slices.Sorted(maps.Keys(jobs))
	withJobs := map[topology.Ref]bool{}
	for _, vhost := range vhosts {
		if r.sessions[vhost] == nil {
			return fmt.Errorf("vhost %s has come to need a migration since this run began; run it again", topology.Show(vhost))
		}
		if err := r.sessions[vhost].Prepare(ctx, rules.Survey(r.observed.Snapshot, vhost, r.desired.Topology), jobs[vhost]); err != nil {
			return err
		}
		for _, job := range jobs[vhost] {
			for _, binding := range job.Bind {
				withJobs[binding.Ref()] = true
			}
		}
	}
	if err := r.create(ctx, slices.DeleteFunc(slices.Clone(steps), func(step topology.Change) bool { return withJobs[step.Target] })); err != nil {
		return err
	}
	for _, vhost := range vhosts {
		if err := r.sessions[vhost].Run(ctx, jobs[vhost]); err != nil {
			return err
		}
	}
	return nil
}
