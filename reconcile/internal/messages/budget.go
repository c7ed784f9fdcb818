package messages

import (
	"context"
	"net"
	"sync/atomic"
	"time"
)

const (
	// budgetBytes is how much of their messages all movers of a session hold, apart from the one being read.
	budgetBytes = 16 << 20
	// After a stall, overdraftBytes more are let in.
	stall          = time.Second
	overdraftBytes = 4 << 20
	// heartbeatSlack is how long the broker then has to show that it is alive.
	heartbeatSlack = 30 * time.Second
)

// budget bounds memory in bytes. The broker limits a consumer by count alone, and
// sends a window of large bodies as readily as one of small ones, so the socket is read only while there is room.
type budget struct {
	life context.Context
	held atomic.Int64
	// movers counts those that share it, and calls those whose answer is awaited.
	movers, calls atomic.Int64
	freed         chan struct{}
	// overdraft belongs to the one goroutine that reads.
	overdraft int64
}

func newBudget(life context.Context) *budget {
	return &budget{life: life, freed: make(chan struct{}, 1)}
}

func (b *budget) spend(bytes int) { b.held.Add(int64(bytes)) }

func (b *budget) free(bytes int) {
	b.held.Add(-int64(bytes))
	select {
	case b.freed <- struct{}{}:
	default:
	}
}

// share is how many bytes one mover should ask the broker for.
func (b *budget) share() int { return budgetBytes / int(max(b.movers.Load(), 2)) }

// awaitRoom gives way where nothing moves and a call is waiting: its answer is behind the messages, and may be what frees them.
func (b *budget) awaitRoom() (waited bool) {
	if b.held.Load() <= budgetBytes {
		b.overdraft = 0
	}
	for b.held.Load() > budgetBytes+b.overdraft && b.life.Err() == nil {
		waited = true
		select {
		case <-b.freed:
		case <-b.life.Done():
		case <-time.After(stall):
			if b.calls.Load() > 0 {
				b.overdraft = b.held.Load() - budgetBytes + overdraftBytes
			}
		}
	}
	return waited
}

func (b *budget) throttle(conn net.Conn) net.Conn { return throttled{conn, b} }

type throttled struct {
	net.Conn
	budget *budget
}

func (t throttled) Read(p []byte) (int, error) {
	if t.budget.awaitRoom() { // the silence was ours, and must not count as missed heartbeats
		if err := t.SetReadDeadline(time.Now().Add(heartbeatSlack)); err != nil {
			return 0, err
		}
	}
	return t.Conn.Read(p)
}
