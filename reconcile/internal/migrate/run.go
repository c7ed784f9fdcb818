package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/semaphore"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Of queues with no backlog this many migrate side by side. One with a backlog
// counts as several, because it takes memory and the broker's time.
const (
	sideBySide    = 64
	backlogWeight = 16
)

// Job is one queue or exchange to replace, or whose migration is to be finished.
type Job struct {
	To      topology.Object
	Backlog bool
	// Bind and Unbind change the bindings out of an exchange as its type changes: each may mean something else under the other type.
	Bind   []*topology.Binding
	Unbind []topology.Ref
}

// Prepare brings back each subject that an interrupted run left absent, and
// has the broker try each new definition. It changes nothing else. The session must hold the lock.
func (s *Session) Prepare(ctx context.Context, site *rules.Site, jobs []*Job) error {
	for ref, unfinished := range site.Unfinished {
		if !unfinished.Absent || ref.VHost != s.vhost {
			continue
		}
		var err error
		if i := slices.IndexFunc(jobs, func(job *Job) bool { return job.To.Ref() == ref }); i >= 0 {
			if err = write(ctx, s, topology.Create, jobs[i].To); err == nil {
				unfinished.Subject = jobs[i].To
				continue
			}
		}
		if err := write(ctx, s, topology.Create, unfinished.Subject); err != nil {
			return err
		}
	}
	return each(ctx, jobs, func(job *Job, ctx context.Context) (err error) {
		switch ref := job.To.Ref(); {
		case !differ(current(site, ref), job.To):
		case ref.Kind == topology.KindQueue:
			err = s.gated(site, job.To.(*topology.Queue)).probe(ctx)
		default:
			err = s.twinned(site, job).probe(ctx)
		}
		if reply, ok := errors.AsType[*amqp.Error](err); ok && reply.Code == amqp.PreconditionFailed {
			return &Refusal{job.To.Ref(), "the broker refused a trial of the new definition: " + reply.Reason}
		}
		return err
	})
}

func current(site *rules.Site, subject topology.Ref) topology.Object {
	if unfinished := site.Unfinished[subject]; unfinished != nil {
		return unfinished.Subject
	}
	return site.Settled.Get(subject)
}

func (s *Session) gated(site *rules.Site, wanted *topology.Queue) *gated {
	return &gated{Session: s, Helpers: journal.Helpers{Subject: wanted.Ref()}, site: site, queue: current(site, wanted.Ref()).(*topology.Queue), wanted: wanted}
}

func (s *Session) twinned(site *rules.Site, job *Job) *twinned {
	h := journal.Helpers{Subject: job.To.Ref()}
	return &twinned{
		Session: s, Helpers: h, site: site, job: job, exchange: current(site, h.Subject).(*topology.Exchange), wanted: job.To.(*topology.Exchange),
		standing: site.Unfinished[h.Subject] != nil, catching: site.Live.Queue(s.vhost, h.Name(journal.Catch)) != nil,
	}
}

// Run carries out jobs that Prepare has accepted. A *Refusal leaves its subject
// as it was; any other error may leave a migration for a later run to finish.
func (s *Session) Run(ctx context.Context, jobs []*Job) error {
	var site *rules.Site
	wanted := &topology.Topology{}
	for _, job := range jobs {
		wanted.Add(job.To)
	}
	survey := func() error {
		live, err := s.Client.Read(ctx, broker.Extent{VHosts: []string{s.vhost}, Policies: true})
		if err == nil {
			site = rules.Survey(live, s.vhost, wanted)
		}
		return err
	}
	var queues []*Job
	for _, job := range jobs { // exchanges go one at a time, as each may be bound to the next
		if job.To.Ref().Kind == topology.KindQueue {
			queues = append(queues, job)
		} else if err := survey(); err != nil {
			return err
		} else if err := s.replaceExchange(ctx, site, job); err != nil {
			return err
		}
	}
	if len(queues) == 0 {
		return nil
	}
	if err := survey(); err != nil {
		return err
	}
	return s.replaceQueues(ctx, site, queues)
}

// present fails for a subject that somebody deleted since the plan was made.
func present(site *rules.Site, job *Job) error {
	if site.Live.Get(job.To.Ref()) == nil {
		return fmt.Errorf("%s has gone from the broker since the plan was made", job.To.Ref())
	}
	return nil
}

// resting lists the feeders of a job that must rest now, or were left resting.
func resting(site *rules.Site, job *Job) []*topology.Queue {
	swaps := differ(current(site, job.To.Ref()), job.To)
	return slices.DeleteFunc(site.Feeders(job.To.Ref()), func(feeder *topology.Queue) bool { return !swaps && site.Unfinished[feeder.Ref()] == nil })
}

func (s *Session) replaceExchange(ctx context.Context, site *rules.Site, job *Job) error {
	if err := present(site, job); err != nil {
		return err
	}
	t := s.twinned(site, job)
	var feeders []*gated
	for _, feeder := range resting(site, job) {
		feeders = append(feeders, s.gated(site, feeder))
	}
	s.Log.Info("migrating", "exchange", t.Subject.Name)
	// An earlier twin may be of another type than is wanted now, so it is always wound up first.
	if err := t.release(ctx); err != nil {
		return err
	}
	if !differ(t.exchange, t.wanted) {
		return inTurn(ctx, all(feeders, (*gated).build), all(feeders, (*gated).release))
	}
	if err := t.build(ctx); err != nil {
		return err
	}
	err := withQueuesEmpty(ctx, feeders, func(ctx context.Context) error { return inTurn(ctx, t.strip, t.swap, t.release) })
	if _, refused := errors.AsType[*Refusal](err); refused {
		return cmp.Or(t.dismantle(ctx), err)
	}
	return err
}

// withQueuesEmpty calls swap while the queues are shut and empty. After a refusal too, they get their messages and traffic back.
func withQueuesEmpty(ctx context.Context, queues []*gated, swap func(context.Context) error) error {
	if err := inTurn(ctx, all(queues, (*gated).build), all(queues, (*gated).shut)); err != nil {
		return err
	}
	err := whileEmpty(ctx, queues, swap)
	if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
		return err
	}
	return cmp.Or(each(ctx, queues, (*gated).release), err)
}

// group is queues that must be migrated together, because one dead-letters straight into another.
type group struct {
	members []*gated
	weight  int64
}

func (s *Session) groups(site *rules.Site, jobs []*Job) (groups []*group) {
	byQueue := map[topology.Ref]*group{}
	for _, job := range jobs {
		alone := &group{members: []*gated{s.gated(site, job.To.(*topology.Queue))}, weight: 1}
		if job.Backlog {
			alone.weight = backlogWeight
		}
		byQueue[job.To.Ref()], groups = alone, append(groups, alone)
	}
	for _, job := range jobs {
		joined := byQueue[job.To.Ref()]
		for _, feeder := range resting(site, job) {
			other := cmp.Or(byQueue[feeder.Ref()], &group{members: []*gated{s.gated(site, feeder)}, weight: 1})
			if other == joined {
				continue
			}
			for _, member := range other.members {
				byQueue[member.Subject] = joined
			}
			joined.members, joined.weight = append(joined.members, other.members...), min(joined.weight+other.weight, sideBySide)
			other.members = nil
		}
	}
	return slices.DeleteFunc(groups, func(g *group) bool { return g.members == nil })
}

// replaceQueues lets every migration that has begun end: stopping one for another's failure would leave its gate shut.
func (s *Session) replaceQueues(ctx context.Context, site *rules.Site, jobs []*Job) error {
	for _, job := range jobs {
		if err := present(site, job); err != nil {
			return err
		}
	}
	groups, slots := s.groups(site, jobs), semaphore.NewWeighted(sideBySide)
	failures := make([]error, len(groups))
	var running sync.WaitGroup
	for i, g := range groups {
		if slots.Acquire(ctx, g.weight) != nil {
			break
		}
		running.Go(func() {
			defer slots.Release(g.weight)
			failures[i] = g.migrate(ctx)
		})
	}
	running.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return errors.Join(failures...)
}

func (g *group) migrate(ctx context.Context) error {
	for _, member := range g.members {
		member.Log.Info("migrating", "queue", member.queue.Name)
	}
	if !slices.ContainsFunc(g.members, (*gated).differs) {
		return inTurn(ctx, all(g.members, (*gated).build), all(g.members, (*gated).release))
	}
	return withQueuesEmpty(ctx, g.members, all(g.members, (*gated).swap))
}

// each runs step on all items side by side, lets all end, and returns the first failure.
func each[T any](ctx context.Context, items []T, step func(T, context.Context) error) error {
	failures := make([]error, len(items))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(len(items), sideBySide) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				failures[i] = step(items[i], ctx)
			}
		})
	}
	workers.Wait()
	return cmp.Or(failures...)
}

// all is each as one step of inTurn.
func all[T any](items []T, step func(T, context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error { return each(ctx, items, step) }
}
