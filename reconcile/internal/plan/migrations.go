package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const whyUnfinished = "its migration is unfinished"

// addUnfinished adds the migrations to be finished, even where the file has changed back.
// That of an object which the file does not declare takes Migrate: it may be another team's.
func addUnfinished(plan *topology.Plan, desired *Desired, observed *Observed, selected func(topology.Ref) bool) {
	left := maps.Clone(observed.Migrations.Unfinished)
	if len(left) == 0 {
		return
	}
	for i := range plan.Changes {
		change := &plan.Changes[i]
		if left[change.Target] != nil {
			change.Why = joinReasons(change.Why, whyUnfinished)
			delete(left, change.Target)
		}
	}
	owner := NewOwnership(desired.Topology, observed.Migrations.Settled, "")
	for _, ref := range slices.SortedFunc(maps.Keys(left), topology.Ref.Compare) {
		subject := left[ref].Subject
		declared := desired.Get(ref) != nil
		covered := declared || desired.Migrate && owner.Ours(subject)
		if !covered || !selected(ref) {
			plan.Notes = append(plan.Notes, fmt.Sprintf("the migration of %s in vhost %s is unfinished, and left to a run that covers it", ref, topology.Show(ref.VHost)))
			continue
		}
		plan.Changes = append(plan.Changes, topology.Change{Action: topology.Replace, Target: ref, From: subject, To: subject, Why: whyUnfinished})
		if declared {
			plan.Unchanged--
		}
	}
	plan.Sort()
}

func joinReasons(reasons ...string) string {
	return strings.Join(slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" }), "; ")
}

func (v *view) site(vhost string) *rules.Site {
	if v.sites[vhost] == nil {
		v.sites[vhost] = rules.Survey(v.observed.Snapshot, vhost, v.desired.Topology)
	}
	return v.sites[vhost]
}

func needsMigration(_ *view, change *topology.Change) []string {
	if len(change.Fields) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("RabbitMQ cannot change this %s in place, so it needs a migration", change.Target.Kind.Label)}
}

// migrationObstacle names what would keep a replacement from working.
func migrationObstacle(v *view, change *topology.Change) (reasons []string) {
	if len(change.Fields) > 0 {
		load, usage := v.stakes(change)
		reasons = reasonIf(v.site(change.Target.VHost).Obstacle(change.From, change.To, load.Messages, usage.Bytes))
	}
	if ask(v, AskAlarm, v.observed.Alarm, topology.Ref{}).Value {
		reasons = append(reasons, "a memory or disk alarm is on, so no message could be moved; clear it first")
	}
	return reasons
}

// noRoomForHelpers counts the lock, and the helper queues of all that may migrate at once.
func noRoomForHelpers(v *view, change *topology.Change) []string {
	vhost := change.Target.VHost
	limit := v.maxQueues(vhost)
	if limit.Value < 0 || len(change.Fields) == 0 {
		return nil
	}
	queues, helpers := 0, 2
	for queue := range topology.All[*topology.Queue](v.applied(v.live)) {
		if queue.VHost == vhost {
			queues++
		}
	}
	for _, step := range v.plan.Changes {
		if step.Target.VHost == vhost && step.Action == topology.Replace {
			helpers += 2 * (1 + len(v.site(vhost).Feeders(step.Target)))
		} else if step.Target.VHost == vhost && step.Action == topology.Delete && step.Target.Kind == topology.KindQueue {
			queues++
		}
	}
	if int64(queues+helpers) <= limit.Value {
		return nil
	}
	return []string{fmt.Sprintf("the migration needs room for %d helper queues, and the vhost's max-queues is %d; raise that limit to %d", helpers, limit.Value, queues+helpers)}
}

// stakes need not be exact: a migration counts the backlog again once it has it on hold.
func (v *view) stakes(change *topology.Change) (load topology.Load, usage Usage) {
	if change.Target.Kind != topology.KindQueue {
		return load, usage
	}
	load = v.glance(change.Target).Load
	if load.Messages+load.Consumers > 0 {
		usage = ask(v, AskUsage, v.observed.Usage, change.Target).Value
	}
	if usage.Messages != load.Messages { // the statistics are behind
		usage.Bytes = 0
	}
	return load, usage
}

// involved tells a reviewer what will move, and who will notice.
func (v *view) involved(change *topology.Change) string {
	var moves, consumers, feeders string
	load, usage := v.stakes(change)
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
	for _, feeder := range v.site(change.Target.VHost).Feeders(change.Target) {
		names = append(names, feeder.Name)
	}
	if len(names) > 0 {
		feeders = "pauses what dead-letters into it: " + topology.ShowSome(names)
	}
	return joinReasons(moves, consumers, feeders)
}
