package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

func (r *run) locked(vhost string) bool { return r.live.Queue(vhost, wire.MigrationLock) != nil }

func (r *run) migrateOptions() migrate.Options {
	return migrate.Options{Client: r.broker, Operator: r.live.Operator, Patience: r.options.DrainTimeout, Log: r.log}
}

// readBetweenMigrations reads until the broker shows no other run's migration under way. A dry run does not wait.
func (r *run) readBetweenMigrations(ctx context.Context, extent broker.Extent) error {
	for first := true; ; first = false {
		if err := r.read(ctx, extent); err != nil || r.options.DryRun {
			return err
		}
		busy := r.migrations.Busy
		if len(busy) == 0 || !first && !slices.ContainsFunc(busy, r.locked) {
			return nil
		}
		for _, vhost := range busy {
			if err := migrate.AwaitUnlocked(ctx, r.broker, vhost, r.log); err != nil {
				return err
			}
		}
	}
}

// jobsOf gives, by vhost, the migrations that changes need. An unfinished one is finished before its subject is deleted.
func (r *run) jobsOf(changes []topology.Change) map[string][]migrate.Job {
	byExchange := map[topology.Ref]*migrate.Job{}
	var jobs []*migrate.Job
	for _, change := range changes {
		job := &migrate.Job{To: change.To, Backlog: change.Load != nil && change.Load.Messages > 0}
		if change.Action == topology.Delete && r.migrations.Unfinished[change.Target] != nil {
			job.To = change.From
		} else if change.Action != topology.Replace {
			continue
		}
		jobs, byExchange[change.Target] = append(jobs, job), job
	}
	for _, change := range changes {
		if job := byExchange[topology.ExchangeRef(change.Target.VHost, change.Target.Name)]; job != nil && change.Target.Kind == topology.KindBinding {
			if change.Action == topology.Create {
				job.Bind = append(job.Bind, change.To.(*topology.Binding))
			} else if !change.Implied {
				job.Unbind = append(job.Unbind, change.Target)
			}
		}
	}
	byVHost := map[string][]migrate.Job{}
	for _, job := range jobs {
		vhost := job.To.Info().VHost
		byVHost[vhost] = append(byVHost[vhost], *job)
	}
	return byVHost
}

// migrator is an apply that holds the lock of each vhost in which it migrates.
type migrator struct {
	*run
	sessions map[string]*migrate.Session
}

// applyLocked takes the locks in one order, and plans again: whoever held them may have changed anything.
func (r *run) applyLocked(ctx context.Context, vhosts []string) error {
	m := migrator{r, map[string]*migrate.Session{}}
	for _, vhost := range vhosts {
		session, err := migrate.Open(ctx, r.migrateOptions(), vhost)
		if err != nil {
			return r.notDone(err)
		}
		defer session.Close()
		if err := session.Lock(ctx); err != nil {
			return r.notDone(err)
		}
		var done func()
		ctx, done = session.During(ctx)
		defer done()
		m.sessions[vhost] = session
	}
	if err := m.planAgain(ctx); err != nil {
		return r.notDone(err)
	}
	err := r.converge(ctx, m.carryOut, func() *topology.Plan { return r.withUnfinished(r.diff()) })
	if _, refused := errors.AsType[*migrate.Refusal](err); refused {
		return fmt.Errorf("%w: %w", ErrBlocked, err)
	} else if err != nil && len(r.migrations.Unfinished) > 0 {
		return fmt.Errorf("%w; a migration is unfinished: its messages, and new ones, wait in the queues named %s* until apply runs again", err, wire.MigrationPrefix)
	}
	return err
}

func (r *run) notDone(err error) error {
	r.setOutcomes(r.plan.Changes)
	return err
}

func (m migrator) planAgain(ctx context.Context) error {
	reviewed := map[string]bool{}
	digest := func(change topology.Change) string {
		return (&topology.Plan{Changes: []topology.Change{change}}).Digest()
	}
	for _, change := range m.plan.Changes {
		reviewed[digest(change)] = true
	}
	plan, err := m.planApply(ctx)
	if err != nil {
		return err
	}
	plan.Notes = slices.DeleteFunc(plan.Notes, func(note string) bool { return slices.Contains(m.lockNotes(), note) })
	m.plan.Plan = plan
	if blocked := plan.Summary().Blocked; blocked > 0 {
		return fmt.Errorf("%w by %s; nothing was changed", ErrBlocked, topology.Count(blocked, "change"))
	}
	if m.options.ExpectPlan != "" && slices.ContainsFunc(plan.Changes, func(change topology.Change) bool { return !reviewed[digest(change)] }) {
		return fmt.Errorf("%w: the broker changed while this run waited for the migration lock, so review the plan again", ErrNotApproved)
	}
	return nil
}

// carryOut tries every new definition before it changes anything, and deletes only once the migrations are over.
func (m migrator) carryOut(ctx context.Context, changes []topology.Change) error {
	jobs := m.jobsOf(changes)
	vhosts := slices.Sorted(maps.Keys(jobs))
	withJobs := map[topology.Ref]bool{}
	for _, vhost := range vhosts {
		if m.sessions[vhost] == nil {
			return fmt.Errorf("vhost %s has come to need a migration too since this run began; run it again", topology.Show(vhost))
		}
		site, err := migrate.Survey(ctx, m.broker, m.live, vhost, m.wanted)
		if err != nil {
			return err
		}
		if err := m.sessions[vhost].Prepare(ctx, site, jobs[vhost]); err != nil {
			return err
		}
		for _, job := range jobs[vhost] {
			for _, binding := range job.Bind {
				withJobs[binding.Ref()] = true
			}
		}
	}
	rest := slices.DeleteFunc(slices.Clone(changes), func(change topology.Change) bool { return withJobs[change.Target] })
	if err := m.create(ctx, rest); err != nil {
		return err
	}
	for _, vhost := range vhosts {
		if err := m.sessions[vhost].Run(ctx, jobs[vhost]); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(changes, func(change topology.Change) bool { return change.Action == topology.Delete }) {
		return nil
	}
	if err := m.read(ctx, m.declared()); err != nil {
		return err
	}
	return m.delete(ctx, changes)
}
