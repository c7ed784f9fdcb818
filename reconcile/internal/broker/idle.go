package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// A quorum queue has no "delete if empty", and over HTTP its counts are seconds
// old. But every message and every consumer adds to its Raft log, whose length
// is current. If that has not grown since before the counts were taken, they still hold.

// ErrInUse is for a queue that was to be deleted only if idle, and is not.
var ErrInUse = errors.New("it has come into use")

// logMarks holds the length of a quorum queue's log when the run began to watch it, by topology.Ref.
type logMarks = sync.Map

// logLength is false for a queue with no leader.
func (c *Client) logLength(ctx context.Context, queue *topology.Queue) (length int64, known bool) {
	var members []topology.Table
	if c.Get(ctx, []string{"queues", "quorum", queue.VHost, queue.Name, "status"}, "", &members) != nil {
		return 0, false
	}
	for _, member := range members {
		if member.Text("Raft State") == "leader" {
			return member.Int("Last Log Index")
		}
	}
	return 0, false
}

// lastLook checks, just before a quorum queue is deleted, that it is still as idle as the plan found it.
func (c *Client) lastLook(ctx context.Context, queue *topology.Queue) error {
	f := &figures{queue: queue}
	if _ = c.ask(ctx, f); f.asked && !f.inUseNow() {
		return nil
	}
	mark, watched := c.marks.Load(queue.Ref())
	if !f.asked && watched {
		if length, known := c.logLength(ctx, queue); known && length == mark {
			return nil
		}
	}
	return fmt.Errorf("%w, or no longer answers", ErrInUse)
}
