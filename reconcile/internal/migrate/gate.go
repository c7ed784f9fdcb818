package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// gated is a queue whose traffic goes through a gate. Every phase may be run again from any state that an interruption leaves.
type gated struct {
	*subject
	// home is the queue that the messages belong in now, and wanted the one that they should end in. For a feeder they are alike.
	home, wanted *topology.Queue
	// backlog counts the messages that were ready at the first look. Any that follow them have arrived during the run.
	backlog int
	looked  bool
	// consumers is the most that the queue was seen to have.
	consumers int
	// declared is when a quorum queue was made that will be given messages: a helper, and later the new queue.
	declared time.Time
	started  time.Time
	// heldBytes counts what this run has put on hold.
	heldBytes int64
	// swapped is set once this run has replaced the queue.
	swapped bool
	// lost counts the messages that went with the old queue.
	lost int
}

func (s *Session) gated(site *rules.Site, job *Job) *gated {
	g := &gated{subject: s.subject(site, job), wanted: job.To.(*topology.Queue), started: time.Now()}
	g.home = g.current().(*topology.Queue)
	if unfinished := site.Unfinished[job.Subject]; unfinished != nil {
		if unfinished.Absent { // its old name has gone
			g.home = g.wanted
		}
		if g.home.Type == topology.Quorum {
			g.declared = time.Now()
		}
	}
	return g
}

// feeder rests, and stays as it is.
func (s *Session) feeder(site *rules.Site, queue *topology.Queue) *gated {
	return s.gated(site, &Job{Subject: queue.Ref(), To: queue, Migration: &topology.Migration{}})
}

func (g *gated) differs() bool { return rules.Differ(g.home, g.wanted) }

// returning reports whether messages have begun to go back. Those in the queue are then older than those on hold.
func (g *gated) returning() bool { return g.parts.Has(g.Link(journal.Return, g.home.Name)) }

func (g *gated) gate() *topology.Exchange {
	gate := g.Fanout(journal.Gate)
	gate.Internal = true
	gate.Arguments = journal.Record(g.current()).With(topology.Table{topology.ArgAlternateExchange: topology.Text(g.Name(journal.Inflow))})
	return gate
}

// build makes the helpers that are missing. They are as safe as the old queue was, and no safer.
func (g *gated) build(ctx context.Context) error {
	if err := g.createMissing(ctx, g.gate()); err != nil {
		return g.missingRight(g.Subject, err)
	}
	if err := g.shield(ctx); err != nil {
		return err
	}
	storeType := rules.StoreType(g.home)
	helpers := g.Scaffold(storeType)
	if !g.parts.Has(g.Spill()) {
		helpers = append(helpers, g.Link(journal.Gate, g.home.Name), g.Spill())
	}
	err := g.createMissing(ctx, helpers...)
	if storeType == topology.Quorum {
		g.declared = time.Now()
	}
	return g.missingRight(g.Subject, err)
}

// takeBaseline needs the queue to be without our mover, whose deliveries no count would show.
func (g *gated) takeBaseline() error {
	state, err := g.Look(g.home.Name)
	g.backlog, g.consumers, g.looked = state.Messages, max(g.consumers, state.Consumers), true
	return err
}

func (g *gated) readyToShut(ctx context.Context) error {
	if err := g.takeBaseline(); err != nil {
		return err
	}
	if _, err := g.divert(ctx); err != nil {
		return err
	}
	return g.awaitHelpers(ctx)
}

// awaitHelpers returns once they can be trusted with messages.
func (g *gated) awaitHelpers(ctx context.Context) error {
	declared := g.declared
	g.declared = time.Time{}
	return g.ripening.await(ctx, declared)
}

// divert leads the queue's bindings through the gate, and says whether there were any.
// The broker gives a queue one copy however many paths reach it.
func (g *gated) divert(ctx context.Context) (bool, error) {
	direct, err := g.bindingsTo(ctx, g.Subject)
	if err != nil {
		return false, err
	}
	direct = slices.DeleteFunc(direct, func(binding *topology.Binding) bool { return strings.HasPrefix(binding.Exchange, g.Prefix()) })
	return len(direct) > 0, g.missingRight(g.Subject, g.rebind(ctx, journal.Moved(direct, journal.LeadingTo, g.Journal()), direct))
}

// shut turns all routed traffic to the inflow queue, in one step.
func (g *gated) shut(ctx context.Context) error {
	return g.rebind(ctx, nil, []*topology.Binding{g.Link(journal.Gate, g.home.Name)})
}

// swap replaces the queue, which must have been proven empty.
func (g *gated) swap(ctx context.Context) (err error) {
	if !g.differs() {
		return nil
	}
	g.lost, err = g.replace(ctx, g.home, g.wanted)
	if deleted := err == nil || IsRefusal(err); deleted && !g.job.renames() {
		g.job.cancelled = g.consumers
	}
	if err != nil {
		return err
	}
	g.home, g.swapped, g.declared = g.wanted, true, time.Time{}
	if g.home.Type == topology.Quorum {
		g.declared = time.Now()
	}
	return g.wave.noteSwap(ctx)
}

// restoreBindings leads the gate's bindings to the queue itself.
func (g *gated) restoreBindings(ctx context.Context) error {
	diverted, err := g.bindingsTo(ctx, g.Journal())
	if err != nil {
		return err
	}
	if err := g.rebind(ctx, journal.Moved(diverted, journal.LeadingTo, g.home.Ref()), diverted); err != nil {
		return err
	}
	g.parts.RemoveBindings(g.IsDiverted) // any that went with their exchange meanwhile
	return nil
}

// cleanUp looks once more for a binding that came late, and for a message that was slow to arrive.
func (g *gated) cleanUp(ctx context.Context) error {
	if err := g.restoreBindings(ctx); err != nil {
		return err
	}
	var helpers []topology.Object
	for _, role := range []string{journal.Inflow, journal.Hold} {
		store := g.Store(role, topology.Classic)
		if g.parts.Has(store) {
			if err := g.empty(ctx, role); err != nil {
				return err
			}
		}
		helpers = append(helpers, store, g.Fanout(role))
	}
	helpers = append(helpers, g.Fanout(journal.Return), g.Store(journal.Probe, topology.Classic))
	helpers = slices.DeleteFunc(helpers, func(helper topology.Object) bool { return !g.parts.Has(helper) })
	if g.site.Unfinished[g.Subject] != nil && g.Operator.Has("policymaker") {
		helpers = append(helpers, g.Policy(journal.Shield))
	}
	if err := g.delete(ctx, helpers...); err != nil {
		return err
	}
	if err := g.leaveWave(ctx); err != nil {
		return err
	}
	return g.delete(ctx, g.gate())
}

func (g *gated) noteMoved(count int) {
	if g.job.Moved != nil {
		count += *g.job.Moved
	}
	g.job.Moved = &count
}

func (g *gated) report(context.Context) error {
	g.noteMoved(0)
	if g.lost > 0 {
		return fmt.Errorf("%s was replaced, but lost %s that came through the default exchange as it was deleted; have their publisher send them again",
			g.Subject, topology.Count(g.lost, "message"))
	}
	g.Log.Info("messages are back in the queue", "queue", g.home.Name, "moved", *g.job.Moved, "took", time.Since(g.started).Round(time.Millisecond).String())
	return nil
}
