package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	planner "github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"

	"golang.org/x/sync/errgroup"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const whyUnfinished = "its migration is unfinished"

// withUnfinished adds the migrations to be finished, even where the file has changed back.
// That of an object which the file does not declare takes Migrate: it may be another team's.
func (r *run) withUnfinished(plan *topology.Plan) *topology.Plan {
	state := r.migrations
	if len(state.Unfinished) == 0 {
		return plan
	}
	state.Unfinished = maps.Clone(state.Unfinished) // those that the plan covers are struck off
	for i := range plan.Changes {
		if change := &plan.Changes[i]; state.Unfinished[change.Target] != nil {
			change.Why = joinReasons(change.Why, whyUnfinished)
			delete(state.Unfinished, change.Target)
		}
	}
	owner, selected := planner.NewOwnership(r.wanted, state.Settled, ""), concerning(r.wanted, r.options.Queues)
	for _, ref := range slices.SortedFunc(maps.Keys(state.Unfinished), topology.Ref.Compare) {
		subject, declared := state.Unfinished[ref].Subject, r.wanted.Get(ref) != nil
		if (declared || r.options.Migrate && owner.Ours(subject)) && (len(r.options.Queues) == 0 || selected(ref)) {
			plan.Changes = append(plan.Changes, topology.Change{Action: topology.Replace, Target: ref, From: subject, To: subject, Why: whyUnfinished})
			if declared {
				plan.Unchanged--
			}
		} else {
			plan.Notes = append(plan.Notes, fmt.Sprintf("the migration of %s in vhost %s is unfinished, and left to a run that covers it", ref, topology.Show(ref.VHost)))
		}
	}
	plan.Sort()
	return plan
}

func joinReasons(reasons ...string) string {
	return strings.Join(slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" }), "; ")
}

func (r *run) lockNotes() (notes []string) {
	for _, vhost := range r.migrations.Busy {
		if r.locked(vhost) {
			notes = append(notes, fmt.Sprintf("another run is migrating in vhost %s; apply would wait for it, and plan again", topology.Show(vhost)))
		}
	}
	return notes
}

// addHeld counts, with a queue's own messages, those that its unfinished migration holds.
func (r *run) addHeld(ctx context.Context, changes []*topology.Change) error {
	for _, change := range changes {
		if unfinished := r.migrations.Unfinished[change.Target]; unfinished != nil {
			loads, err := r.broker.Loads(ctx, unfinished.Stores(), broker.Glance)
			if err != nil {
				return err
			}
			for _, load := range loads {
				change.Load.Messages += load.Messages
			}
		}
	}
	return nil
}

// weighMigrations says what each replacement involves, and blocks those that cannot work or are not allowed.
func (r *run) weighMigrations(ctx context.Context, plan *topology.Plan) error {
	if later := r.migrations.Later; len(later) > 0 {
		return fmt.Errorf("%s in vhost %s belongs to a migration by a later release of sprmq; finish it with that release", later[0], topology.Show(later[0].VHost))
	}
	plan.Notes = append(plan.Notes, r.lockNotes()...)
	sites, alarmed := map[string]*migrate.Site{}, false
	var weighing errgroup.Group
	weighing.SetLimit(16)
	for i := range plan.Changes {
		change := &plan.Changes[i]
		if change.Action != topology.Replace {
			continue
		}
		if len(sites) == 0 {
			alarmed = r.broker.Alarmed(ctx)
		}
		site := sites[change.Target.VHost]
		if site == nil {
			var err error
			if site, err = migrate.Survey(ctx, r.broker, r.live, change.Target.VHost, r.wanted); err != nil {
				_ = weighing.Wait() // this error is enough
				return err
			}
			sites[change.Target.VHost] = site
		}
		blocked := alarmed
		weighing.Go(func() error { return r.weighMigration(ctx, site, change, blocked) })
	}
	return weighing.Wait()
}

func (r *run) weighMigration(ctx context.Context, site *migrate.Site, change *topology.Change, alarmed bool) (err error) {
	var usage broker.Usage
	var load topology.Load
	if change.Load != nil && !change.Load.Idle() {
		load = *change.Load
		if usage, err = r.broker.Usage(ctx, change.Target); err != nil {
			return err
		}
	}
	obstacle := ""
	if len(change.Fields) > 0 {
		obstacle = site.Obstacle(change.From, change.To, load.Messages, usage.Bytes)
		change.Why = joinReasons(change.Why, involved(site, change, load, usage))
	}
	switch {
	case obstacle != "":
		change.Blocked = &topology.Blocker{Reason: obstacle}
	case len(change.Fields) > 0 && !r.options.Migrate:
		change.Blocked = &topology.Blocker{Needs: topology.Migrate, Reason: fmt.Sprintf("RabbitMQ cannot change this %s in place, so it needs a migration", change.Target.Kind.Label)}
	case alarmed:
		change.Blocked = &topology.Blocker{Reason: "a memory or disk alarm is on, so no message could be moved; clear it first"}
	}
	return nil
}

// involved tells a reviewer what will move, and who will notice.
func involved(site *migrate.Site, change *topology.Change, load topology.Load, usage broker.Usage) string {
	var moves, consumers, feeders string
	if load.Messages > 0 {
		moves = "moves " + topology.Count(load.Messages, "message")
	}
	if load.Consumers > 0 {
		consumers = "its consumers must subscribe again"
		if len(usage.Consumers) > 0 {
			consumers += ": " + topology.ShowSome(usage.Consumers)
		}
	}
	var names []string
	for _, feeder := range site.Feeders(change.Target) {
		names = append(names, feeder.Name)
	}
	if len(names) > 0 {
		feeders = "pauses what dead-letters into it: " + topology.ShowSome(names)
	}
	return joinReasons(moves, consumers, feeders)
}

// withHelpers has the helpers of an unfinished migration deleted with its subject.
func (r *run) withHelpers(plan *topology.Plan) *topology.Plan {
	for _, change := range plan.Changes {
		if unfinished := r.migrations.Unfinished[change.Target]; unfinished != nil {
			for _, helper := range slices.Concat(unfinished.Helpers, unfinished.Policies()) {
				if r.live.Get(helper.Ref()) != nil {
					plan.Changes = append(plan.Changes, topology.Change{
						Action: topology.Delete, Target: helper.Ref(), From: helper, Implied: change.Implied, Why: "the unfinished migration of " + change.Target.String(),
					})
				}
			}
		}
	}
	plan.Sort()
	return plan
}
