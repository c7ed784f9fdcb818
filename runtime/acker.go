package runtime

import (
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// ackDelay is the longest that an acknowledgement waits for company.
const ackDelay = 5 * time.Millisecond

// acker gathers acknowledgements. One frame covers all that are older than the
// oldest unfinished delivery; the rest go singly, so none waits for a slow neighbour.
// It ignores errors: they mean that the channel has closed, which the session sees.
type acker struct {
	channel *amqp.Channel
	batch   int

	mu       sync.Mutex
	timer    *time.Timer
	finished []uint64 // not yet sent
	// unfinished holds the gaps below highest, in order. Prefetch bounds it.
	unfinished []uint64
	highest    uint64
	closed     bool
}

func newAcker(channel *amqp.Channel, prefetch int) *acker {
	return &acker{channel: channel, batch: prefetch / 4}
}

func (a *acker) ack(tag uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.finish(tag)
	a.finished = append(a.finished, tag)
	switch {
	case len(a.finished) >= a.batch:
		a.flush()
	case a.timer == nil:
		a.timer = time.AfterFunc(ackDelay, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.flush()
		})
	case len(a.finished) == 1:
		a.timer.Reset(ackDelay)
	}
}

// reject is basic.reject and not basic.nack, which brokers from 4.3 on do not count as a failure.
func (a *acker) reject(tag uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.finish(tag); !a.closed {
		_ = a.channel.Reject(tag, false)
	}
}

func (a *acker) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.flush()
	a.closed = true
}

func (a *acker) finish(tag uint64) {
	if i, found := slices.BinarySearch(a.unfinished, tag); found {
		a.unfinished = slices.Delete(a.unfinished, i, i+1)
		return
	}
	for a.highest++; a.highest < tag; a.highest++ {
		a.unfinished = append(a.unfinished, a.highest)
	}
}

func (a *acker) flush() {
	tags := a.finished
	if a.finished = tags[:0]; a.closed {
		return
	}
	slices.Sort(tags)
	together := len(tags)
	if len(a.unfinished) > 0 {
		together, _ = slices.BinarySearch(tags, a.unfinished[0])
	}
	if together > 0 {
		_ = a.channel.Ack(tags[together-1], true)
	}
	for _, tag := range tags[together:] {
		_ = a.channel.Ack(tag, false)
	}
}
