package migrate

import (
	"cmp"
	"context"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// group is what must be swapped at one moment: a subject with the queues that dead-letter straight into it, or queues that share a pause.
type group struct {
	// exchange is nil in a group of queues alone.
	exchange *twinned
	queues   []*gated
	wave     *wave
	// movers is how many the group may have open.
	movers int
	// refusal, once set, turns the migration back.
	refusal error
	// leaveShut gives up the group's place among those whose gates are shut. It is nil until it has one.
	leaveShut func()
}

func (s *Session) exchangeGroup(site *rules.Site, job *Job) *group {
	g := &group{exchange: s.twinned(site, job)}
	for _, feeder := range resting(site, job) {
		g.queues = append(g.queues, s.feeder(site, feeder))
	}
	return g
}

func (s *Session) queueGroups(site *rules.Site, jobs []*Job) (groups []*group) {
	byQueue := map[topology.Ref]*group{}
	for _, job := range jobs {
		byQueue[job.Subject] = &group{queues: []*gated{s.gated(site, job)}}
		groups = append(groups, byQueue[job.Subject])
	}
	for _, job := range jobs {
		joined := byQueue[job.Subject]
		for _, feeder := range resting(site, job) {
			other := cmp.Or(byQueue[feeder.Ref()], &group{queues: []*gated{s.feeder(site, feeder)}})
			if other == joined {
				continue
			}
			for _, member := range other.queues {
				byQueue[member.Subject] = joined
			}
			joined.queues, other.queues = append(joined.queues, other.queues...), nil
		}
	}
	return slices.DeleteFunc(groups, func(g *group) bool { return g.queues == nil })
}

// resting lists the feeders of a job that must rest now, or were left resting.
func resting(site *rules.Site, job *Job) []*topology.Queue {
	swaps := rules.Differ(site.Live.Get(job.Subject), job.To)
	return slices.DeleteFunc(site.Feeders(job.Subject), func(feeder *topology.Queue) bool { return !swaps && site.Unfinished[feeder.Ref()] == nil })
}

func (g *group) subjects() (subjects []*subject) {
	if g.exchange != nil {
		subjects = append(subjects, g.exchange.subject)
	}
	for _, queue := range g.queues {
		subjects = append(subjects, queue.subject)
	}
	return subjects
}

func (g *group) swapDue() bool {
	return g.refusal == nil && (g.exchange != nil && g.exchange.differs() || slices.ContainsFunc(g.queues, (*gated).differs))
}

// next is the earliest phase that any member is in.
func (g *group) next() topology.Phase {
	swapDue := g.swapDue()
	if t := g.exchange; t != nil {
		t.job.Phase = t.NextForExchange(t.parts, t.ownTwin, swapDue)
	}
	for _, queue := range g.queues {
		queue.job.Phase = queue.NextForQueue(queue.parts, queue.home.Name, swapDue)
	}
	earliest := topology.PhaseDone
	for _, member := range g.subjects() {
		earliest = journal.Earlier(earliest, member.job.Phase)
	}
	return earliest
}

// migrate is the executor. After a refusal it goes on, to give the queues their messages and their traffic back.
func (g *group) migrate(ctx context.Context) error {
	defer g.endShut()
	for _, member := range g.subjects() {
		member.Log.Info("migrating", member.Subject.Kind.Name, member.Subject.Name)
	}
	for phase := g.next(); phase != topology.PhaseDone; phase = g.next() {
		err := g.run(ctx, phase)
		switch {
		case IsRefusal(err) && g.swapDue():
			g.refusal = err
		case IsRefusal(err): // on the way back, where it leaves the migration unfinished
			return failure(err)
		case err != nil:
			return err
		}
	}
	for _, member := range g.subjects() {
		if err := member.leaveWave(ctx); err != nil {
			return err
		}
	}
	return cmp.Or(each(ctx, g.queues, (*gated).report), g.refusal)
}

func (g *group) run(ctx context.Context, phase topology.Phase) error {
	due := slices.DeleteFunc(slices.Clone(g.queues), func(queue *gated) bool { return queue.job.Phase != phase })
	switch phase {
	case topology.PhaseUnwind:
		return g.exchange.unwind(ctx, !g.swapDue())
	case topology.PhaseBuild:
		if g.exchange != nil && g.exchange.job.Phase == phase {
			return g.exchange.build(ctx)
		}
		return each(ctx, due, (*gated).build)
	case topology.PhaseShut:
		return g.shut(ctx, due)
	case topology.PhaseSwap:
		return g.swap(ctx)
	case topology.PhaseRefill:
		return g.refill(ctx, due)
	case topology.PhaseRebind:
		return each(ctx, due, (*gated).restoreBindings)
	default:
		return each(ctx, due, (*gated).cleanUp)
	}
}

// shut takes its place in the queue for the broker's time only once nothing else is left to wait for.
func (g *group) shut(ctx context.Context, due []*gated) error {
	if err := each(ctx, due, (*gated).readyToShut); err != nil {
		return err
	}
	if err := g.beginShut(ctx); err != nil {
		return err
	}
	return each(ctx, due, (*gated).shut)
}

func (g *group) beginShut(ctx context.Context) (err error) {
	if g.leaveShut == nil {
		g.leaveShut, err = g.wave.enterShut(ctx, g)
	}
	return err
}

func (g *group) endShut() {
	if g.leaveShut != nil {
		g.leaveShut()
	}
}
