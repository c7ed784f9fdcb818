//go:build soak

package soak

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// traffic is a service at work on the queue "work", and its ledger.
type traffic struct {
	cluster
	client     *rmq.Client
	publishers sync.WaitGroup
	stop       context.CancelFunc

	mutex     sync.Mutex
	confirmed []int64
	handled   map[int64]int
}

// publish starts four publishers, which reach the cluster through node first.
func (c cluster) publish(first int) *traffic {
	client, err := rmq.ConnectWith(c.Context(), c.config(first))
	c.must(err)
	c.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		_ = client.Close(ctx)
	})
	publisher, err := rmq.NewPublisher[int64](c.Context(), client, rmq.Route{Exchange: "events", Key: "work"})
	c.must(err)
	ctx, stop := context.WithCancel(c.Context())
	t := &traffic{cluster: c, client: client, stop: stop, handled: map[int64]int{}}
	var next atomic.Int64
	for range 4 {
		t.publishers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				id := next.Add(1)
				deadline, cancel := context.WithTimeout(ctx, 2*time.Second)
				if publisher.Publish(deadline, id) == nil {
					t.mutex.Lock()
					t.confirmed = append(t.confirmed, id)
					t.mutex.Unlock()
				}
				cancel()
			}
		})
	}
	return t
}

// subscribe handles each message; one in twenty fails once first, and so takes the retry route.
func (t *traffic) subscribe() {
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- t.client.Subscribe(ctx, rmq.Subscription{Queue: "work", Concurrency: 4}, rmq.Typed(func(_ context.Context, m rmq.Message[int64]) error {
			if m.Body%20 == 0 && m.Attempt == 1 {
				return errors.New("failing once")
			}
			t.mutex.Lock()
			defer t.mutex.Unlock()
			t.handled[m.Body]++
			return nil
		}))
	}()
	t.Cleanup(func() {
		stop()
		t.must(<-ended)
	})
}

func (t *traffic) confirmedCount() int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.confirmed)
}

// flows waits until 300 more messages have been confirmed.
func (t *traffic) flows() {
	t.Helper()
	goal := t.confirmedCount() + 300
	testbroker.Eventually(t, "publishing goes on", func() bool { return t.confirmedCount() >= goal })
}

// settle stops the publishers, and fails unless every confirmed message gets handled.
func (t *traffic) settle() {
	t.Helper()
	t.stop()
	t.publishers.Wait()
	lost, doubled := 0, 0
	defer func() { t.Logf("%d confirmed, %d lost, %d handled more than once", len(t.confirmed), lost, doubled) }()
	// A retry step that lost its leader passes its messages on only after the broker's three-minute timeout.
	for deadline := time.Now().Add(4 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		t.mutex.Lock()
		lost, doubled = 0, 0
		for _, id := range t.confirmed {
			if t.handled[id] == 0 {
				lost++
			} else if t.handled[id] > 1 {
				doubled++
			}
		}
		if t.mutex.Unlock(); lost == 0 {
			return
		}
	}
	t.Error("confirmed messages were never handled")
}

const workQueue = "{name: work, type: quorum, retry: [200ms], bindings: [events]}"

func leaderDiesUnderLoad(c cluster) {
	c.converge(c.file(workQueue))
	leader := c.leaderOf("work")
	t := c.publish(slices.Index(c.nodes, leader))
	t.subscribe()
	t.flows()
	c.must(leader.Kill())
	t.flows()
	c.revive(leader)
	t.flows()
	t.settle()
}

// alarm is the rabbitmqctl setting that raises one, and its values.
type alarm struct{ setting, raise, clear string }

var (
	memoryAlarm = alarm{"set_vm_memory_high_watermark", "0.00001", "0.6"}
	diskAlarm   = alarm{"set_disk_free_limit", "1000000GB", "50MB"}
)

func alarmUnderLoad(c cluster, a alarm) {
	c.converge(c.file(workQueue))
	t := c.publish(0)
	t.subscribe()
	t.flows()
	_, err := c.nodes[1].Control(a.setting, a.raise)
	c.must(err)
	testbroker.Eventually(c, "the client reports the alarm", func() bool { return t.client.Health() != nil })
	c.converge(c.file(append(numbered(70, classicQueue), workQueue)...)) // enough to go over AMQP: an alarm stops publishers, not apply
	_, err = c.nodes[1].Control(a.setting, a.clear)
	c.must(err)
	t.flows()
	t.settle()
}
