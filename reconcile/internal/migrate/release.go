package migrate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// release puts the messages back, restores the bindings and removes the helpers.
func (g *gated) release(ctx context.Context) error {
	err := inTurn(ctx, g.gather, g.refill, g.restore, g.dismantle)
	if err == nil && g.lost > 0 {
		return fmt.Errorf("%s was replaced, but lost %s that came through the default exchange as it was deleted; have their publisher send them again",
			g.Subject, topology.Count(g.lost, "message"))
	} else if err == nil {
		g.Log.Info("messages are back in the queue", "queue", g.queue.Name, "moved", g.returned, "took", time.Since(g.started).Round(time.Millisecond).String())
	}
	return err
}

// gather keeps the order when a half-emptied queue stays: the rest of its backlog joins the older part first.
func (g *gated) gather(ctx context.Context) error {
	held, err := g.look(g.Name(journal.Hold))
	if err != nil || g.returning || held.Messages == 0 {
		return err
	}
	out, err := g.backlogMover(ctx)
	if err != nil {
		return err
	}
	defer out.close()
	if _, err := out.pass(ctx, everything); err != nil {
		return err
	}
	_, err = out.cancel(ctx)
	return err
}

func (g *gated) refill(ctx context.Context) error {
	if err := write(ctx, g.Session, topology.Create, g.Link(journal.Return, g.queue.Name)); err != nil {
		return err
	}
	space := newRoom(g.Session, g.site, g.queue)
	if err := g.empty(ctx, journal.Hold, space, nil); err != nil {
		return err
	}
	if overflow, _ := g.site.Text(g.queue, topology.ArgOverflow); space != nil && !strings.HasPrefix(overflow, "reject") {
		// New traffic pushes old messages out of such a queue, migration or not.
		space.overflows = func(waited time.Duration) bool { return !g.consumed || waited > g.Patience/2 }
	}
	if err := g.empty(ctx, journal.Inflow, space, g.open); err != nil {
		return err
	}
	return g.empty(ctx, journal.Hold, space, nil)
}

// empty moves a helper's messages into the queue until it has none left, ready or unacknowledged.
// Only movers consume a helper, and a quorum queue counts one until it holds nothing.
func (g *gated) empty(ctx context.Context, role string, space *room, first func(context.Context, *mover) error) error {
	for deadline := time.Now().Add(g.Patience); ; {
		state, err := g.look(g.Name(role))
		switch {
		case err != nil:
			return err
		case state.Consumers > 0 && time.Now().After(deadline):
			return fmt.Errorf("something else consumes the helper queue %s; close it", g.Name(role))
		case state.Consumers > 0: // a killed run's, until the broker notices
			err = sleep.For(ctx, lull)
		case state.Messages == 0 && first == nil:
			return nil
		default:
			err = g.moveHome(ctx, role, space, first)
			first, deadline = nil, time.Now().Add(g.Patience)
		}
		if err != nil {
			return err
		}
	}
}

func (g *gated) moveHome(ctx context.Context, role string, space *room, first func(context.Context, *mover) error) error {
	usage, err := g.Client.Usage(ctx, topology.QueueRef(g.vhost, g.Name(role)))
	if err != nil {
		return err
	}
	in, err := g.newMover(g.Name(role), false, g.carry(g.Name(journal.Return), true))
	if err != nil {
		return err
	}
	defer func() {
		in.close()
		g.returned += int(in.copied.Load())
	}()
	in.progress.log, in.progress.title = g.Log.With("queue", g.queue.Name), map[string]string{journal.Hold: "moving the backlog back", journal.Inflow: "moving new arrivals in"}[role]
	if in.sizes.toCome = usage.Bytes; role == journal.Hold && g.heldBytes > 0 { // statistics lag
		in.sizes.toCome, g.heldBytes = max(usage.Bytes, g.heldBytes), 0
	}
	ripe := false
	in.admit = func(ctx context.Context, size int) error {
		if !ripe {
			ripe = true
			if err := sleep.For(ctx, time.Until(g.ripeAt)); err != nil {
				return err
			}
		}
		if space == nil {
			return nil
		}
		return space.admit(ctx, size, in.flush)
	}
	if first != nil {
		if err := first(ctx, in); err != nil {
			return err
		}
	}
	for taken := 1; taken+in.ready > 0; {
		if taken, err = in.pass(ctx, everything); err != nil {
			return err
		}
	}
	_, err = in.cancel(ctx)
	return err
}

// open catches up with the publishers, and then opens the gate. Only what is in the inflow queue at that moment is overtaken.
func (g *gated) open(ctx context.Context, in *mover) error {
	few, previous, lowest, improved := 8, everything, everything, time.Now()
	for {
		taken, err := in.pass(ctx, everything)
		if err != nil {
			return err
		}
		if taken < lowest {
			lowest, improved = taken, time.Now()
		}
		if taken >= previous && few < maxWindow { // this is as close as a round trip allows
			few += few / 2
		}
		if previous = taken; taken <= few && in.ready <= few {
			break
		}
		if time.Since(improved) > g.Patience {
			g.Log.Warn("publishers are faster than the migration, so new messages will overtake those that wait", "queue", g.queue.Name, "waiting", taken)
			break
		}
	}
	opened := make(chan error, 1)
	go func() { opened <- g.rebind(ctx, []*topology.Binding{g.Link(journal.Gate, g.queue.Name)}, nil) }()
	for {
		taken, err := in.pass(ctx, everything)
		if err != nil || len(opened) > 0 {
			return cmp.Or(<-opened, err)
		} else if taken == 0 {
			time.Sleep(2 * time.Millisecond)
		}
	}
}

func (g *gated) restore(ctx context.Context) error {
	inbound, err := g.Client.BindingsTo(ctx, g.Journal())
	if err != nil {
		return err
	}
	return g.rebind(ctx, journal.Moved(inbound, journal.LeadingTo, g.Subject), inbound)
}

// dismantle looks once more for a message that was slow to arrive.
func (g *gated) dismantle(ctx context.Context) error {
	var objects []topology.Object
	for _, role := range []string{journal.Inflow, journal.Hold} {
		if err := g.empty(ctx, role, nil, nil); err != nil {
			return err
		}
		objects = append(objects, g.Store(role, topology.Classic), g.Fanout(role))
	}
	objects = append(objects, g.Fanout(journal.Return))
	if unfinished := g.site.Unfinished[g.Subject]; g.Operator.Has("policymaker") && (unfinished != nil || g.site.Shield(g.Helpers) != nil) {
		objects = append(objects, &topology.Policy{Meta: g.Meta(), Name: g.Name(journal.Shield)})
	}
	return write(ctx, g.Session, topology.Delete, append(objects, g.Store(journal.Probe, topology.Classic), g.gate())...)
}
