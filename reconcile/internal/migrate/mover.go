package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

// verdict is what becomes of a message that a mover has taken.
type verdict int

const (
	// forward acknowledges it once its copy is routed and confirmed. A crash between
	// the two doubles the message; in the other order it would be lost.
	forward verdict = iota
	// offer is forward, but a copy that no queue takes is no failure.
	offer
	// discard acknowledges it with no copy.
	discard
	// leave holds it until the mover closes, when it returns to its place.
	leave
)

// mover takes messages from one queue and publishes copies, many at a time and in order.
type mover struct {
	*Session
	intake
	route func(*amqp.Delivery) (confirm.Message, verdict)
	// admit, if set, blocks until the destination has room for a body.
	admit    func(ctx context.Context, size int) error
	pipeline *confirm.Pipeline
	progress progress

	sent      chan sent
	unsettled sync.WaitGroup
	failure   atomic.Pointer[error]
	// copied counts the copies that were confirmed.
	copied atomic.Int64
}

// sent is a message that awaits its acknowledgement.
type sent struct {
	tag     uint64
	verdict verdict
	receipt *confirm.Receipt
	// batch is how many acknowledgements may wait for each other.
	batch int
}

// newMover returns a mover that must be closed. With poll it does not become a
// consumer by itself, and so takes exactly the messages that it is asked for.
func (s *Session) newMover(queue string, poll bool, route func(*amqp.Delivery) (confirm.Message, verdict)) (*mover, error) {
	m := &mover{Session: s, intake: intake{queue: queue, poll: poll}, route: route, sent: make(chan sent, maxWindow)}
	m.progress.log = s.Log
	err := s.bounded(func() (err error) {
		if m.pipeline, err = confirm.Open(s.publish); err != nil {
			return err
		}
		if m.channel, err = s.control.Channel(); err != nil {
			m.pipeline.Close()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	go m.settle(m.sent)
	return m, nil
}

// pass moves the messages that wait now, at most limit of them, and returns once they are acknowledged.
func (m *mover) pass(ctx context.Context, limit int) (taken int, err error) {
	start := time.Now()
	due, err := m.waiting(true)
	for due = min(due, limit); err == nil && taken < due; {
		var more int
		if m.due = due - taken; m.misfits() && limit-taken > 2*maxWindow {
			more, err = m.resize(ctx)
			taken += more
			continue
		}
		if more, err = m.takeOne(ctx); more == 0 {
			break
		}
		taken++
		m.progress.step(due - taken)
	}
	if err = cmp.Or(err, m.flush()); err == nil && taken > 0 {
		m.Log.Debug("migration step", "done", fmt.Sprintf("move %d messages from %s", taken, m.queue), "took", time.Since(start))
	}
	return taken, err
}

// take returns the failure of an earlier message too.
func (m *mover) take(ctx context.Context, delivery *amqp.Delivery) error {
	if err := cmp.Or(context.Cause(ctx), m.failed()); err != nil {
		return err
	}
	m.sizes.meet(len(delivery.Body))
	message, verdict := m.route(delivery)
	pending := sent{tag: delivery.DeliveryTag, verdict: verdict, batch: m.window / 4}
	if verdict == leave {
		return nil
	}
	if verdict != discard {
		var err error
		if m.admit != nil {
			if err = m.admit(ctx, len(message.Body)); err != nil {
				return err
			}
		}
		if pending.receipt, err = m.pipeline.Send(ctx, message); errors.Is(err, confirm.ErrInvalidMessage) {
			delete(message.Headers, wire.HeaderExchange) // its own headers leave no room for these
			delete(message.Headers, wire.HeaderRoutingKey)
			pending.receipt, err = m.pipeline.Send(ctx, message)
		}
		if err != nil {
			return fmt.Errorf("copy a message of queue %q: %w", m.queue, err)
		}
	}
	m.unsettled.Add(1)
	m.sent <- pending
	return nil
}

// settle acknowledges runs of messages with one frame. That frame covers every
// earlier tag, so after a tag that must not be acknowledged it goes one by one.
func (m *mover) settle(queue <-chan sent) {
	var acknowledged, confirmed uint64
	batch := 0
	for pending := range queue {
		err := m.await(pending)
		switch {
		case err != nil:
			m.fail(fmt.Errorf("copy a message of queue %q: %w", m.queue, err))
		case pending.tag == confirmed+1:
			confirmed++
		default:
			m.fail(m.channel.Ack(pending.tag, false))
		}
		if batch++; batch < pending.batch && len(queue) > 0 {
			continue
		}
		if confirmed > acknowledged {
			m.fail(m.channel.Ack(confirmed, true))
			acknowledged = confirmed
		}
		m.unsettled.Add(-batch)
		batch = 0
	}
}

// await gives the result of a copy.
func (m *mover) await(pending sent) error {
	if pending.receipt == nil {
		return nil
	}
	select {
	case <-pending.receipt.Done():
	default:
		stuck := time.AfterFunc(max(m.Patience, defaultPatience), func() {
			m.end(errors.New("the broker has stopped confirming messages, as it does under a memory or disk alarm"))
		})
		defer stuck.Stop()
	}
	err := pending.receipt.Wait(m.life)
	if err == nil {
		m.copied.Add(1)
	} else if pending.verdict == offer && errors.Is(err, confirm.ErrUnroutable) {
		return nil
	}
	return err
}

func (m *mover) fail(err error) {
	if err != nil {
		m.failure.CompareAndSwap(nil, &err)
	}
}

func (m *mover) failed() error {
	if err := m.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (m *mover) flush() error {
	m.unsettled.Wait()
	return m.failed()
}

// close returns what was taken and not acknowledged to the queue. It may be called twice.
func (m *mover) close() {
	if m.sent != nil {
		m.retire()
		m.letGo(m.channel, m.queue)
	}
}

// retire ends the mover, and leaves its channel open with what that holds.
func (m *mover) retire() {
	m.pipeline.Close()
	m.unsettled.Wait()
	close(m.sent)
	m.sent = nil
}

// letGo closes a channel that has taken messages from queue.
func (s *Session) letGo(channel *amqp.Channel, queue string) {
	// A channel holds acknowledgements back while a quorum queue is busy, and would drop them as it closes.
	for range 2 {
		_, _ = s.count(channel, queue)
	}
	_ = s.bounded(channel.Close)
}
