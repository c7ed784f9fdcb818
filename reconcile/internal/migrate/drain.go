package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// How long nothing must arrive in a queue before it is taken to be quiet.
const (
	quietInUse = time.Second
	// quietDirect is for a queue that has been seen to get messages through the default exchange.
	quietDirect = 3 * time.Second
)

const (
	arriving         = "messages keep arriving past the gate; stop whatever binds to it or publishes to it directly"
	arrivingDirectly = "messages keep arriving through the default exchange, which no gate can redirect; stop those publishers, or have them publish to a named exchange"
)

// Refusal stops a migration that cannot work. Its subject is as it was.
type Refusal struct {
	Subject topology.Ref
	Reason  string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%s was not replaced: %s", r.Subject, r.Reason) }

// drain empties a queue behind its shut gate, and watches for what still arrives.
type drain struct {
	*gated
	out *mover
	// behind counts the messages on hold that belong after those in the queue.
	behind int
	// direct is set once a message has come through the default exchange.
	direct bool
	// active is when the queue last had a message, and progressed when its backlog last shrank.
	active, progressed time.Time
	// fewestReady and fewestHeld are the lowest counts so far of ready and of unacknowledged messages.
	fewestReady, fewestHeld int
	// stale is set once the wait for fresh statistics has been added to the time allowed.
	stale bool
	// trouble is why it is not yet known to be empty.
	trouble string
}

// backlogMover polls a queue that a consumer's leaving would delete, or that has an exclusive consumer.
func (g *gated) backlogMover(ctx context.Context) (*mover, error) {
	usage, err := g.Client.Usage(ctx, g.Subject)
	if err != nil {
		return nil, err
	}
	for poll := g.queue.AutoDelete; ; poll = true {
		out, err := g.newMover(g.queue.Name, poll, g.carry(g.Name(journal.Hold), false))
		if err != nil {
			return nil, err
		}
		out.progress.log, out.progress.title = g.Log.With("queue", g.queue.Name), "moving the backlog out"
		if out.sizes.toCome = usage.Bytes; g.queue.Arguments[topology.ArgSingleActiveConsumer] == topology.Bool(true) {
			out.sizes.fixed = waryWindow // to change it the mover must step aside, and the next in line would be served out of order
		}
		if _, err = out.waiting(true); err == nil {
			return out, nil
		}
		if out.close(); poll || replyCode(err) != amqp.AccessRefused {
			return nil, err
		}
	}
}

func (d *drain) start(ctx context.Context) error {
	d.active, d.progressed, d.fewestReady, d.fewestHeld = time.Now(), time.Now(), everything, everything
	if d.returning {
		held, err := d.look(d.Name(journal.Hold))
		if err != nil {
			return err
		}
		if err := write(ctx, d.Session, topology.Delete, d.Link(journal.Return, d.queue.Name)); err != nil {
			return err
		}
		d.behind, d.returning = held.Messages, false
	}
	return nil
}

// growing reports whether messages pile up past the gate. Such a queue is best left untouched: moved out and back, its backlog would be overtaken.
func (d *drain) growing(ctx context.Context) (bool, error) {
	if d.idle || !d.differs() || len(d.site.Feeders(d.Subject)) > 0 {
		return false, nil
	}
	before, err := d.look(d.queue.Name)
	if err = cmp.Or(err, sleep.For(ctx, 2*inFlight)); err != nil {
		return false, err
	}
	after, err := d.look(d.queue.Name)
	return after.Messages > before.Messages, err
}

func (d *drain) attach(ctx context.Context) (err error) {
	if d.out, err = d.backlogMover(ctx); err != nil {
		return err
	}
	carry := d.out.route
	d.out.route = func(delivery *amqp.Delivery) (confirm.Message, verdict) {
		d.heldBytes += int64(len(delivery.Body))
		d.direct = d.direct || delivery.Exchange == "" && delivery.Headers[brokerDeath] == nil
		return carry(delivery)
	}
	return nil
}

func (d *drain) stop() {
	if d.out != nil {
		d.out.close()
		d.out = nil
	}
}

// watch moves what there is, and sets trouble unless the queue has been quiet for long enough.
// A feeder that stays need not be quiet: the mover holds what reaches it.
func (d *drain) watch(ctx context.Context) error {
	if d.out == nil {
		if growing, err := d.growing(ctx); growing || err != nil {
			d.trouble, d.active = arrivingDirectly, time.Now()
			return err
		}
		if err := d.attach(ctx); err != nil {
			return err
		}
	}
	taken, err := d.out.pass(ctx, everything)
	if err != nil {
		return err
	}
	d.note(&d.fewestReady, d.out.ready)
	if taken+d.out.ready > 0 && (d.differs() || d.out.others > 0 || taken == 0) {
		d.active = time.Now()
	}
	quiet := inFlight
	if d.direct {
		quiet = quietDirect
	} else if !d.idle {
		quiet = quietInUse
	}
	switch d.trouble = ""; {
	case time.Since(d.active) >= min(quiet, d.Patience/2):
	case d.direct:
		d.trouble = arrivingDirectly
	case d.out.ready > 0 && taken == 0:
		d.trouble = "its single active consumer is not taking its messages; stop that consumer"
	default:
		d.trouble = arriving
	}
	return nil
}

// note takes a new low for progress: a slow consumer is not a stuck one.
func (d *drain) note(fewest *int, count int) {
	if count < *fewest {
		*fewest, d.progressed = count, time.Now()
	}
}

// prove sets trouble unless the queue holds no unacknowledged message either.
// A quorum queue counts every consumer that holds a message, cancelled or not,
// so with none it need not wait for its statistics, unless it may hold dead letters on their way out.
func (d *drain) prove(ctx context.Context) error {
	strategy, _ := d.site.Text(d.queue, topology.ArgDeadLetterStrategy)
	counted := d.queue.Type == topology.Quorum && (strategy != "at-least-once" || !d.differs())
	if d.out.others == 0 && (counted || d.direct && !d.differs()) {
		return nil
	}
	// A quorum queue's figure is as old as its last tick. With nothing arriving, a zero from after the last arrival stays true.
	if d.queue.Type == topology.Quorum && time.Since(d.active) < broker.TickLag {
		if d.trouble = arriving; !d.stale {
			d.stale, d.progressed = true, time.Now().Add(broker.TickLag)
		}
		return nil
	}
	answering := *d.queue
	answering.Down = false // that was when it was listed; Load judges its state afresh
	load, err := d.Client.Load(ctx, &answering)
	if load.Unknown {
		d.trouble = "the broker cannot say how many messages it holds; is its node down?"
	} else if load.Messages > 0 {
		d.note(&d.fewestHeld, load.Messages)
		d.trouble = fmt.Sprintf("%s stayed unacknowledged; stop the consumer that holds on to them, or check that its dead letters can be delivered", topology.Count(load.Messages, "message"))
	}
	return err
}

// finish takes the last look before the queue is deleted. Only a classic queue can refuse
// to go with a message in it, so the mover stays on any other, to be handed what comes later.
func (d *drain) finish(ctx context.Context) error {
	if !d.differs() {
		return nil
	}
	rebound, err := d.divert(ctx)
	if err != nil {
		return err
	}
	taken, err := d.out.cancel(ctx)
	if err != nil {
		return err
	}
	var waiting int
	if d.queue.Type == topology.Classic || d.out.poll {
		d.stop()
		var state amqp.Queue
		state, err = d.look(d.queue.Name)
		waiting = state.Messages
	} else if err = d.out.consume(maxWindow); err == nil {
		waiting, err = d.out.waiting(false)
	}
	if err == nil && (rebound || taken+waiting > 0) {
		d.active, err = time.Now(), errNotEmpty
	} else if err == nil {
		d.Log.Debug("migration step", "done", "prove "+d.Subject.String()+" empty")
	}
	return err
}

// fits checks the backlog against the new limits again, now that it is known exactly.
func (d *drain) fits(context.Context) error {
	if !d.differs() {
		return nil
	}
	held, err := d.look(d.Name(journal.Hold))
	if reason := d.site.Overflow(d.wanted, held.Messages, d.heldBytes); reason != "" {
		return &Refusal{d.Subject, reason}
	}
	return err
}

// reorder takes the messages that had not yet gone back from the front of the hold queue to its end.
func (d *drain) reorder(ctx context.Context) error {
	if d.behind == 0 {
		return nil
	}
	turn, err := d.newMover(d.Name(journal.Hold), false, d.carry(d.Name(journal.Hold), false))
	if err != nil {
		return err
	}
	defer turn.close()
	for taken := 1; taken > 0 && d.behind > 0 && err == nil; d.behind -= taken {
		taken, err = turn.pass(ctx, d.behind)
	}
	return err
}

// whileEmpty empties the queues, and calls swap once none of them can lose a message by it.
func whileEmpty(ctx context.Context, queues []*gated, swap func(context.Context) error) error {
	drains := make([]*drain, len(queues))
	for i, g := range queues {
		drains[i] = &drain{gated: g}
		defer drains[i].stop()
	}
	err := each(ctx, drains, (*drain).start)
	for said := time.Now(); err == nil; {
		var troubled *drain
		if troubled, err = examine(ctx, drains); err != nil {
			break
		}
		if troubled == nil {
			err = inTurn(ctx, all(drains, (*drain).fits), all(drains, (*drain).finish), swap)
			if !errors.Is(err, errNotEmpty) {
				break
			}
			if err = each(ctx, drains, (*drain).detach); err != nil {
				break
			}
			troubled = drains[0]
			troubled.trouble = arriving
		}
		if time.Since(troubled.progressed) > troubled.Patience {
			err = &Refusal{troubled.Subject, fmt.Sprintf("it did not fall quiet within %s (DRAIN_TIMEOUT): %s", troubled.Patience, troubled.trouble)}
			break
		}
		if time.Since(said) > 5*progressEvery {
			troubled.Log.Info("waiting for the queue to fall quiet", "queue", troubled.queue.Name, "cause", troubled.trouble)
			said = time.Now()
		}
		err = sleep.For(ctx, lull)
	}
	detached := each(ctx, drains, (*drain).detach)
	if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
		return err
	} else if detached != nil {
		return detached
	}
	return cmp.Or(each(ctx, drains, (*drain).reorder), err)
}

// detach leaves no message with the mover, where it would spend a delivery, or go with its queue.
func (d *drain) detach(ctx context.Context) (err error) {
	if d.out != nil {
		_, err = d.out.cancel(ctx)
		d.stop()
	}
	return err
}

// examine returns a queue that is not yet known to be empty, or nil.
func examine(ctx context.Context, drains []*drain) (*drain, error) {
	for _, step := range []func(*drain, context.Context) error{(*drain).watch, (*drain).prove} {
		if err := each(ctx, drains, step); err != nil {
			return nil, err
		}
		var troubled *drain
		for _, d := range drains {
			if d.trouble != "" && (troubled == nil || d.progressed.After(troubled.progressed)) {
				troubled = d
			}
		}
		if troubled != nil {
			return troubled, nil
		}
	}
	return nil, nil
}
