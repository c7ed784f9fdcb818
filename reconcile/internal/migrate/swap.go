package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/messages"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// pausedPatience bounds the wait without progress while clients are locked out.
const pausedPatience = 15 * time.Second

// swap empties the group's queues, and replaces what differs once none of them can lose a message by it.
func (g *group) swap(ctx context.Context) error {
	if err := g.beginShut(ctx); err != nil {
		return err
	}
	users := g.pausedUsers()
	// Dead letters on their way from one queue of the group to another show in no count.
	settles := len(users) > 0 || g.exchange != nil || len(g.queues) > 1
	drains := make([]*drain, len(g.queues))
	for i, queue := range g.queues {
		drains[i] = &drain{gated: queue, settles: settles, patience: queue.Patience}
		defer drains[i].stop()
	}
	err := each(ctx, drains, (*drain).start)
	if err == nil && len(users) > 0 {
		err = g.swapPaused(ctx, drains, users)
	} else if err == nil {
		err = g.swapWhenEmpty(ctx, drains)
	}
	detached := each(ctx, drains, (*drain).detach)
	if err != nil && !IsRefusal(err) {
		return err
	}
	if detached != nil && !IsRefusal(detached) {
		return detached
	}
	return cmp.Or(each(ctx, drains, (*drain).reorder), err)
}

func (g *group) pausedUsers() (users []string) {
	for _, queue := range g.queues {
		for _, user := range queue.job.Paused {
			if queue.differs() {
				users = append(users, user.Name)
			}
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}

// swapPaused moves the backlog while the clients still run, and locks them out for the rest only.
func (g *group) swapPaused(ctx context.Context, drains []*drain, users []string) (err error) {
	if err := each(ctx, drains, (*drain).moveAhead); err != nil {
		return err
	}
	session := g.queues[0].Session
	pause, err := session.Client.Pause(ctx, session.VHost, session.Operator.Name, users, session.Step)
	if err == nil {
		err = sleep.For(ctx, inFlight)
	}
	if err == nil {
		err = each(ctx, drains, (*drain).startPaused)
	}
	if err == nil {
		err = g.swapWhenEmpty(ctx, drains)
	}
	if err == nil {
		err = each(ctx, g.queues, (*gated).readyForWriters)
	}
	if unpaused := pause.End(ctx, err == nil || IsRefusal(err)); unpaused != nil {
		return errors.Join(unpaused, failure(cmp.Or(err, errors.New("the queues have been replaced"))))
	}
	return err
}

// readyForWriters waits for a new quorum queue to ripen: no helper would have a copy of what they send to it.
func (g *gated) readyForWriters(ctx context.Context) error {
	if g.job.DefaultExchange != topology.WritersPause {
		return nil
	}
	return g.ripening.await(ctx, g.declared)
}

func (g *group) swapWhenEmpty(ctx context.Context, drains []*drain) error {
	const sayEvery = 10 * time.Second
	for said, rest := time.Now(), time.Millisecond; ; rest = min(2*rest, messages.Lull) {
		troubled, err := examine(ctx, drains)
		if err != nil {
			return err
		}
		if troubled == nil {
			if err := g.swapNow(ctx, drains); !errors.Is(err, errNotEmpty) {
				return err
			}
			if err := each(ctx, drains, (*drain).detach); err != nil {
				return err
			}
			troubled = drains[0]
			troubled.trouble = arriving
		}
		if time.Since(troubled.progressed) > troubled.patience {
			return &Refusal{troubled.Subject, fmt.Sprintf("it did not fall quiet within %s (DRAIN_TIMEOUT): %s", troubled.patience, troubled.trouble)}
		}
		if time.Since(said) > sayEvery {
			troubled.Log.Info("waiting for the queue to fall quiet", "queue", troubled.home.Name, "cause", troubled.trouble)
			said = time.Now()
		}
		if err := sleep.For(ctx, rest); err != nil {
			return err
		}
	}
}

func (g *group) swapNow(ctx context.Context, drains []*drain) error {
	if err := each(ctx, drains, (*drain).fits); err != nil {
		return err
	}
	if err := each(ctx, drains, (*drain).finish); err != nil {
		return err
	}
	if g.exchange != nil {
		return g.exchange.swap(ctx)
	}
	return each(ctx, drains, (*drain).swap)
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
