package migrate

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
)

const (
	everything = math.MaxInt
	// lull is how long to wait for a delivery before asking whether there is one to come.
	lull = 50 * time.Millisecond
)

// intake is the receiving half of a mover.
type intake struct {
	queue   string
	channel *amqp.Channel
	poll    bool
	// inbox is nil while there is no consumer.
	inbox    chan amqp.Delivery
	tag      string
	consumed int
	window   int
	sizes    sizes
	// others counts the queue's other consumers, and ready its ready messages, when it was last asked.
	others, ready int
	// due counts the messages that the current pass has yet to take.
	due int
}

// consume outranks the queue's other consumers, and so sees whatever still arrives.
func (m *mover) consume(window int) error {
	m.consumed++
	m.window, m.tag = window, fmt.Sprint("sprmq-", m.consumed)
	return m.bounded(func() error {
		if err := m.channel.Qos(m.window, 0, false); err != nil {
			return err
		}
		deliveries, err := m.channel.Consume(m.queue, m.tag, false, false, false, false, amqp.Table{"x-priority": int32(math.MaxInt32)})
		if err != nil {
			return fmt.Errorf("consume queue %q: %w", m.queue, err)
		}
		inbox := make(chan amqp.Delivery, m.window)
		m.inbox = inbox
		go func() {
			defer close(inbox)
			for delivery := range deliveries {
				inbox <- delivery
			}
		}()
		return nil
	})
}

// cancel moves what had been delivered already.
func (m *mover) cancel(ctx context.Context) (taken int, err error) {
	if m.inbox == nil {
		return 0, nil
	}
	if err := m.bounded(func() error { return m.channel.Cancel(m.tag, false) }); err != nil {
		return 0, err
	}
	for delivery := range m.inbox {
		if err := m.take(ctx, &delivery); err != nil {
			return taken, err
		}
		taken++
	}
	m.inbox = nil
	return taken, m.flush()
}

func (m *mover) misfits() bool {
	fitting := m.sizes.window(m.due)
	return m.inbox != nil && (fitting > 2*m.window || fitting < m.window/2)
}

// takeWindow lets the window fill, cancels the consumer, and moves what it got.
// A quorum queue would take back, out of order, what is on its way to a cancelled consumer.
func (m *mover) takeWindow(ctx context.Context) (taken int, err error) {
	err = m.flush()
	for start := time.Now(); err == nil && len(m.inbox) < m.window && time.Since(start) < time.Second; {
		if _, err = m.waiting(false); m.ready == 0 && time.Since(start) > lull {
			break
		}
		err = cmp.Or(err, sleep.For(ctx, time.Millisecond))
	}
	if err != nil {
		return 0, err
	}
	return m.cancel(ctx)
}

func (m *mover) resize(ctx context.Context) (taken int, err error) {
	if taken, err = m.takeWindow(ctx); err != nil {
		return taken, err
	}
	return taken, m.consume(m.sizes.window(m.due))
}

// takeStretch is many gets in a few round trips: with nothing acknowledged, a consumer is sent its window and no more.
func (m *mover) takeStretch(ctx context.Context, count int) (taken int, err error) {
	if err := m.consume(count); err != nil {
		return 0, err
	}
	return m.takeWindow(ctx)
}

func (m *mover) takeOne(ctx context.Context) (taken int, err error) {
	delivery, err := m.next(ctx)
	if delivery == nil {
		return 0, err
	}
	return 1, m.take(ctx, delivery)
}

// waiting counts the messages that there are to take. With attach, it starts to consume.
func (m *mover) waiting(attach bool) (int, error) {
	if attach && m.inbox == nil && !m.poll {
		if err := m.consume(m.sizes.window(m.due)); err != nil {
			return 0, err
		}
	}
	state, err := m.count(m.channel, m.queue)
	if err != nil {
		return 0, fmt.Errorf("count the messages of queue %q: %w", m.queue, err)
	}
	if m.ready, m.others = state.Messages, state.Consumers; m.inbox != nil {
		m.others--
	}
	return m.ready + len(m.inbox), nil
}

// next gives nil where no message comes promptly: the queue is empty, or serves another consumer.
func (m *mover) next(ctx context.Context) (*amqp.Delivery, error) {
	if m.poll {
		var delivery amqp.Delivery
		var got bool
		err := m.bounded(func() (err error) {
			delivery, got, err = m.channel.Get(m.queue, false)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("take a message from queue %q: %w", m.queue, err)
		} else if !got {
			return nil, nil
		}
		return &delivery, nil
	}
	for flushed := false; ; flushed = true {
		var late <-chan time.Time
		if len(m.inbox) == 0 {
			late = time.After(lull)
		}
		select {
		case delivery, open := <-m.inbox:
			if !open {
				return nil, cmp.Or(context.Cause(m.life), fmt.Errorf("the broker stopped delivering queue %q; was it deleted?", m.queue))
			}
			return &delivery, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-late:
			if err := m.flush(); err != nil || flushed { // the window may be full of our own
				return nil, err
			}
		}
	}
}

const progressEvery = 2 * time.Second

// progress logs how a long move is getting on.
type progress struct {
	log          *slog.Logger
	title        string
	start, shown time.Time
	moved        int
}

func (p *progress) step(left int) {
	now := time.Now()
	if p.moved++; p.moved == 1 {
		p.start, p.shown = now, now
	}
	if now.Sub(p.shown) < progressEvery {
		return
	}
	p.shown = now
	rate := float64(p.moved) / now.Sub(p.start).Seconds()
	timeLeft := time.Duration(float64(left) / rate * float64(time.Second)).Round(time.Second)
	p.log.Info(cmp.Or(p.title, "moving messages"), "moved", p.moved, "left", left, "perSecond", int(rate), "timeLeft", timeLeft.String())
}
