package migrate_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

// traffic is numbered messages, and the record of which of them the broker confirmed.
type traffic struct {
	site
	exchange, key string
	mutex         sync.Mutex
	confirmed     map[string]bool
	sources       int
	backlog       int
	stopped       atomic.Bool
	running       sync.WaitGroup
}

func (s site) traffic(exchange, key string) *traffic {
	tr := &traffic{site: s, exchange: exchange, key: key, confirmed: map[string]bool{}}
	s.t.Cleanup(tr.stop)
	return tr
}

func numbered(source, n int) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: fmt.Appendf(nil, "%d %d", source, n)}
}

// fill publishes a backlog, which is source 0.
func (tr *traffic) fill(count int) *traffic {
	tr.t.Helper()
	messages := make([]amqp.Publishing, count)
	for i := range messages {
		messages[i] = numbered(0, tr.backlog+i)
		tr.confirmed[string(messages[i].Body)] = true
	}
	tr.backlog += count
	testbroker.Publish(tr.t, tr.channel(), tr.exchange, tr.key, messages...)
	return tr
}

// start runs publishers that pause between messages, and reconnect. They do not
// ask for returns, so a message that nothing routes counts as confirmed and lost.
func (tr *traffic) start(publishers int, pause time.Duration) *traffic {
	for range publishers {
		tr.sources++
		source := tr.sources
		tr.running.Go(func() {
			for n := 0; !tr.stopped.Load(); time.Sleep(10 * time.Millisecond) {
				n = tr.publish(source, n, pause)
			}
		})
	}
	return tr
}

func (tr *traffic) publish(source, n int, pause time.Duration) (next int) {
	conn, err := tr.dial()
	if err != nil {
		return n
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil || channel.Confirm(false) != nil {
		return n
	}
	for ; !tr.stopped.Load(); time.Sleep(pause) {
		message := numbered(source, n)
		n++
		confirmation, err := channel.PublishWithDeferredConfirm(tr.exchange, tr.key, false, false, message)
		if err != nil || !confirmation.Wait() {
			break
		}
		tr.mutex.Lock()
		tr.confirmed[string(message.Body)] = true
		tr.mutex.Unlock()
	}
	return n
}

// awaitMore returns once the publishers have had another message confirmed.
func (tr *traffic) awaitMore() {
	count := func() int {
		tr.mutex.Lock()
		defer tr.mutex.Unlock()
		return len(tr.confirmed)
	}
	before := count()
	testbroker.Eventually(tr.t, "messages are confirmed", func() bool { return count() > before })
}

func (tr *traffic) stop() {
	tr.stopped.Store(true)
	tr.running.Wait()
}

// tally is what became of the traffic. A message is late if a later one of its source came before it.
type tally struct{ confirmed, lost, doubled, late int }

func (tr *traffic) tally(bodies []string) tally {
	result, seen, highest := tally{confirmed: len(tr.confirmed)}, map[string]bool{}, map[int]int{}
	for _, body := range bodies {
		var source, n int
		if _, err := fmt.Sscan(body, &source, &n); err != nil {
			tr.t.Errorf("a stray message: %q", body)
		}
		if seen[body] {
			result.doubled++
		} else if n < highest[source] || source == 0 && len(highest) > 1 {
			result.late++
		}
		seen[body], highest[source] = true, max(highest[source], n)
	}
	for body := range tr.confirmed {
		if !seen[body] {
			result.lost++
		}
	}
	return result
}

// wantAll stops the publishers, empties queue and fails on a lost message.
func (tr *traffic) wantAll(queue string) tally {
	tr.t.Helper()
	tr.stop()
	result := tr.tally(tr.takeBodies(queue))
	if tr.t.Logf("%s: %+v", queue, result); result.lost > 0 || result.confirmed == 0 {
		tr.t.Fatalf("queue %s: %+v", queue, result)
	}
	return result
}

// wantOnce is wantAll with none doubled.
func (tr *traffic) wantOnce(queue string) tally {
	tr.t.Helper()
	result := tr.wantAll(queue)
	if result.doubled > 0 {
		tr.t.Fatalf("queue %s: %+v", queue, result)
	}
	return result
}

// wantInOrder is wantOnce for the queue "jobs", with none late.
func (tr *traffic) wantInOrder() {
	tr.t.Helper()
	if result := tr.wantOnce("jobs"); result.late > 0 {
		tr.t.Fatalf("%+v", result)
	}
}
