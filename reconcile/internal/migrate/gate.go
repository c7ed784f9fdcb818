package migrate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// ripening is how long a new quorum queue takes to be found again after a crash of its broker.
const ripening = 1200 * time.Millisecond

// gated is a queue whose traffic goes through a gate. Every step may be run
// again from any state that an interruption leaves.
type gated struct {
	*Session
	journal.Helpers
	site *rules.Site
	// queue is as the broker has it now, and wanted as it should be. For a feeder they are alike.
	queue, wanted *topology.Queue
	// idle is set where it had neither messages nor consumers, and consumed where it had the latter.
	idle, consumed bool
	// returning is set once messages have begun to go back: those in the queue are then older than those on hold.
	returning bool
	ripeAt    time.Time
	started   time.Time
	returned  int
	// heldBytes counts what this run has put on hold.
	heldBytes int64
	// lost counts the messages that went with the old queue.
	lost int
}

func (g *gated) differs() bool { return differ(g.queue, g.wanted) }

func differ(from, to topology.Object) bool {
	return len(topology.DiffFields(from.Fields(), to.Fields())) > 0
}

func (g *gated) gate() *topology.Exchange {
	gate := g.Fanout(journal.Gate)
	gate.Internal, gate.Arguments = true, journal.Record(g.queue).With(topology.Table{topology.ArgAlternateExchange: topology.Text(g.Name(journal.Inflow))})
	return gate
}

// probe has the broker judge the new definition, and this user's right to the old queue.
func (g *gated) probe(ctx context.Context) error {
	trial := *g.wanted
	trial.Name = g.Name(journal.Probe)
	if err := g.perform(ctx, broker.Operation{Action: topology.Create, Object: g.queue}); replyCode(err) == amqp.AccessRefused {
		return err
	}
	var marker []*topology.Exchange
	if g.site.Unfinished[g.Subject] == nil {
		marker = append(marker, g.gate())
	}
	if err := write(ctx, g.Session, topology.Create, marker...); err != nil {
		return err
	}
	verdict := cmp.Or(write(ctx, g.Session, topology.Delete, &trial), write(ctx, g.Session, topology.Create, &trial))
	if err := write(ctx, g.Session, topology.Delete, &trial); err != nil {
		return cmp.Or(verdict, err)
	}
	return cmp.Or(verdict, write(ctx, g.Session, topology.Delete, marker...))
}

// build makes the helpers that are missing. The gate is opened before the
// inflow queue is bound, so a shut gate with that binding was shut on purpose.
func (g *gated) build(ctx context.Context) error {
	g.started = time.Now()
	state, err := g.look(g.queue.Name)
	if err != nil {
		return err
	}
	g.idle, g.consumed = state.Messages+state.Consumers == 0, state.Consumers > 0
	storeType := topology.Classic
	if !g.idle && (g.queue.Type == topology.Quorum || g.wanted.Type == topology.Quorum) {
		storeType = topology.Quorum
	}
	inflow := g.Store(journal.Inflow, storeType)
	inflow.Arguments[topology.ArgDeadLetterExchange] = topology.Text(g.Name(journal.Hold)) // a message's own time to live runs here too
	if storeType == topology.Quorum {
		inflow.Arguments[topology.ArgDeadLetterStrategy] = topology.Text("at-least-once")
	}
	objects := []topology.Object{g.gate()}
	for _, shield := range g.site.Shield(g.Helpers) {
		objects = append(objects, shield)
	}
	objects = append(objects, g.Store(journal.Hold, storeType), inflow, g.Fanout(journal.Hold), g.Fanout(journal.Inflow), g.Fanout(journal.Return), g.Link(journal.Hold, g.Name(journal.Hold)))
	if spill := g.Link(journal.Inflow, inflow.Name); g.site.Live.Get(spill.Ref()) == nil {
		objects = append(objects, g.Link(journal.Gate, g.queue.Name), spill)
	}
	objects = slices.DeleteFunc(objects, func(object topology.Object) bool { return g.site.Live.Get(object.Ref()) != nil })
	if err := write(ctx, g.Session, topology.Create, objects...); err != nil {
		return err
	}
	g.returning = g.site.Live.Get(g.Link(journal.Return, g.queue.Name).Ref()) != nil
	if storeType == topology.Quorum || g.queue.Type == topology.Quorum && g.site.Unfinished[g.Subject] != nil {
		g.ripeAt = time.Now().Add(ripening)
	}
	return nil
}

// divert leads the queue's bindings through the gate, and says whether there were any.
// The broker gives a queue one copy however many paths reach it.
func (g *gated) divert(ctx context.Context) (bool, error) {
	direct, err := g.Client.BindingsTo(ctx, g.Subject)
	if err != nil {
		return false, err
	}
	direct = slices.DeleteFunc(direct, func(binding *topology.Binding) bool { return strings.HasPrefix(binding.Exchange, g.Prefix()) })
	return len(direct) > 0, g.rebind(ctx, journal.Moved(direct, journal.LeadingTo, g.Journal()), direct)
}

// shut turns all routed traffic to the inflow queue, in one step.
func (g *gated) shut(ctx context.Context) error {
	if _, err := g.divert(ctx); err != nil {
		return err
	}
	if err := sleep.For(ctx, time.Until(g.ripeAt)); err != nil {
		return err
	}
	return g.rebind(ctx, nil, []*topology.Binding{g.Link(journal.Gate, g.queue.Name)})
}

// swap replaces the queue, which must have been proven empty.
func (g *gated) swap(ctx context.Context) (err error) {
	if !g.differs() {
		return nil
	}
	if g.lost, err = g.replace(ctx, g.queue, g.wanted); err != nil {
		return err
	}
	if g.queue, g.returning = g.wanted, true; g.queue.Type == topology.Quorum {
		g.ripeAt = time.Now().Add(ripening)
	}
	return nil
}
