package migrate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/messages"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// room paces messages into a queue with a length limit. They come faster than
// any publisher sent them, and would overflow a queue whose consumers keep up.
type room struct {
	*Session
	queue               *topology.Queue
	maxLength, maxBytes int64
	// sizes are those of the bodies that may still be in the queue, the oldest first.
	sizes []int
	bytes int64
	known bool
	// overflows says whether to go on all the same, after waiting so long for room.
	overflows func(waited time.Duration) bool
}

// newRoom returns nil for a queue with no limit. A stream's is one of retention.
func newRoom(s *Session, site *rules.Site, queue *topology.Queue) *room {
	maxLength, byLength := site.Least(queue, topology.ArgMaxLength)
	maxBytes, byBytes := site.Least(queue, topology.ArgMaxLengthBytes)
	if !byLength && !byBytes || queue.Type == topology.Stream {
		return nil
	}
	return &room{Session: s, queue: queue, maxLength: maxLength, maxBytes: maxBytes}
}

// admit waits until a body fits. flush must put all that was admitted before into the queue.
func (r *room) admit(ctx context.Context, size int, flush func() error) error {
	for start := time.Now(); !r.known || int64(len(r.sizes)) >= r.maxLength || r.bytes+int64(size) > r.maxBytes; {
		if waited := time.Since(start); r.overflows != nil && r.overflows(waited) {
			r.overflows = func(time.Duration) bool { return true }
			return nil
		} else if waited > r.Patience {
			return fmt.Errorf("%s is at its length limit, and nothing made room in %s; let consumers work it off, or raise the limit", r.queue.Ref(), r.Patience)
		} else if r.known {
			if err := cmp.Or(flush(), sleep.For(ctx, min(waited, messages.Lull))); err != nil {
				return err
			}
		}
		state, err := r.Look(r.queue.Name)
		if err != nil {
			return err
		}
		for r.known = true; len(r.sizes) < state.Messages; { // not ours, so their size is a guess
			r.add(size)
		}
		for ; len(r.sizes) > state.Messages; r.sizes = r.sizes[1:] {
			r.bytes -= int64(r.sizes[0])
		}
	}
	r.add(size)
	return nil
}

func (r *room) add(size int) { r.sizes, r.bytes = append(r.sizes, size), r.bytes+int64(size) }
