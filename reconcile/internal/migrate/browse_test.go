package migrate_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

func (s site) peek(selection reconcile.Selection, queue string) *reconcile.QueueMessages {
	s.t.Helper()
	s.Queues, s.YAML = []string{queue}, nil
	found, _, err := reconcile.Peek(s.t.Context(), s.Options, selection)
	must(s.t, err)
	return found[0]
}

func (s site) replay(selection reconcile.Selection, queue string) *reconcile.QueueMessages {
	s.t.Helper()
	s.Queues = []string{queue}
	found, _, err := reconcile.Replay(s.t.Context(), s.Options, selection)
	must(s.t, err)
	return found[0]
}

func (s site) awaitReady(queue string, count int) {
	s.t.Helper()
	channel := s.channel()
	testbroker.Eventually(s.t, fmt.Sprintf("%s holds %d", queue, count), func() bool { return testbroker.Ready(s.t, channel, queue) == count })
}

// reject has the broker dead-letter all that is in the queue "jobs".
func (s site) reject() {
	s.t.Helper()
	channel := s.channel()
	for range testbroker.Ready(s.t, channel, "jobs") {
		delivery, _, err := channel.Get("jobs", false)
		must(s.t, err)
		must(s.t, delivery.Reject(false))
	}
}

func withAudit(keys string) string {
	return strings.Replace(jobs(keys), "queues: [", "queues: [{name: audit, bindings: [{exchange: in, routingKey: '#'}]}, ", 1)
}

// replaysRejected also migrates the dead letters, which must not cost them their history.
func replaysRejected(t *testing.T, b *testbroker.Broker) {
	s := newSiteOn(t, b, withAudit("deadLetter: {}"))
	for _, key := range []string{"a.1", "b.1", "audit", "a.2"} { // one key is also a queue's name
		testbroker.Publish(t, s.channel(), "in", key, amqp.Publishing{Body: []byte(key)})
	}
	s.reject()
	s.awaitReady("jobs.dlq", 4)
	s = s.holding(withAudit("type: quorum, deadLetter: {}"))
	s.converge()

	channel := s.channel()
	if delivery, _, err := channel.Get("jobs.dlq", false); err != nil || delivery.Headers["x-death"] == nil {
		t.Errorf("got %v and headers %v", err, delivery.Headers)
	}
	must(t, channel.Close())
	s.awaitReady("jobs.dlq", 4)

	for range 2 { // a look keeps the order
		seen := s.peek(reconcile.Selection{Limit: 2}, "jobs.dlq")
		if m := seen.Messages[0]; seen.Total != 4 || len(seen.Messages) != 2 || m.Exchange != "in" || m.RoutingKey != "a.1" || m.FailedIn != "jobs" || m.Error != "rejected" || string(m.Body) != "a.1" {
			t.Fatalf("got %+v", seen)
		}
		s.awaitReady("jobs.dlq", 4)
	}
	if done := s.replay(reconcile.Selection{RoutingKey: "a.*"}, "jobs.dlq"); done.Replayed != 2 {
		t.Fatalf("got %+v", done)
	}
	s.awaitReady("jobs.dlq", 2)
	s.replay(reconcile.Selection{}, "jobs.dlq")
	var got []string
	for _, d := range s.take("jobs") {
		origin := wire.ReadOrigin(&d)
		got = append(got, fmt.Sprint(d.RoutingKey, " ", origin.Exchange, " ", origin.Key, origin.Queue))
	}
	if want := []string{"a.1 in a.1", "a.2 in a.2", "b.1 in b.1", "audit in audit"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if others := s.ready("audit"); others != 4 {
		t.Errorf("the other subscriber has %d messages", others)
	}
}

func TestReplayEndsThoughAllFailAgain(t *testing.T) {
	t.Parallel()
	const count = 200
	s := newSite(t, withAudit("type: quorum, retry: [10ms]"))
	var calls atomic.Int64
	client := s.client()
	go func() {
		_ = client.Subscribe(t.Context(), rmq.Subscription{Queue: "jobs", Concurrency: 8}, func(_ context.Context, d rmq.Delivery) error {
			calls.Add(1)
			return fmt.Errorf("no stock for <%s>", d.Body)
		})
	}()
	s.traffic("in", "k").fill(count)
	s.awaitReady("jobs.dlq", count)

	if seen := s.peek(reconcile.Selection{ErrorText: "<0 17>"}, "jobs.dlq").Messages; len(seen) != 1 || seen[0].Attempts != 2 || string(seen[0].Body) != "0 17" {
		t.Fatalf("got %+v", seen)
	}
	s.awaitReady("jobs.dlq", count)
	dry := s
	dry.DryRun = true
	if would := dry.replay(reconcile.Selection{Limit: 7}, "jobs.dlq"); would.Picked["jobs"] != 7 || would.Replayed != 0 {
		t.Fatalf("got %+v", would)
	}
	s.awaitReady("jobs.dlq", count)
	if done := s.replay(reconcile.Selection{}, "jobs.dlq"); done.Replayed != count {
		t.Fatalf("got %+v", done)
	}
	s.awaitReady("jobs.dlq", count)
	if got := calls.Load(); got != 4*count || s.ready("audit") != count {
		t.Errorf("got %d calls, want two more for each message, and none for the other subscriber", got)
	}
}

// Enough messages for stretches, and for the skipped ones to fill several channels.
func TestReplayOfPartOfALongQueue(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"classic", "quorum"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			const count, limit = 4000, 1100
			s := newSite(t, jobs("deadLetter: true, type: "+kind))
			letters := make([]amqp.Publishing, count)
			var wantBack, wantLeft []string
			for n := range letters {
				letters[n] = amqp.Publishing{Body: fmt.Append(nil, n), Headers: amqp.Table{}}
				wire.StampFailure(&letters[n], wire.Failure{Queue: "jobs", Error: fmt.Sprint("cause ", n%3)})
				if n%3 == 0 && len(wantBack) < limit {
					wantBack = append(wantBack, fmt.Sprint(n))
				} else {
					wantLeft = append(wantLeft, fmt.Sprint(n))
				}
			}
			testbroker.Publish(t, s.channel(), "", "jobs.dlq", letters...)
			if done := s.replay(reconcile.Selection{ErrorText: "cause 0", Limit: limit}, "jobs.dlq"); done.Replayed != limit || done.Total != count {
				t.Fatalf("got %+v", done)
			}
			s.awaitReady("jobs.dlq", count-limit)
			back, left := s.takeBodies("jobs"), s.takeBodies("jobs.dlq")
			if kind == "quorum" { // it puts messages back in an order of its own
				slices.Sort(left)
				slices.Sort(wantLeft)
			}
			if !slices.Equal(back, wantBack) || !slices.Equal(left, wantLeft) {
				t.Errorf("%d are back and %d are left, or they are out of order", len(back), len(left))
			}
		})
	}
}

func TestDeliveryLimitIsNeverSpent(t *testing.T) {
	t.Parallel()
	s := newSite(t, `exchanges: [{name: in}, {name: dead, type: fanout}]
queues:
- {name: jobs, bindings: [{exchange: in, routingKey: '#'}], arguments: {x-dead-letter-exchange: dead}}
- {name: graves, type: quorum, bindings: [{exchange: dead}], arguments: {x-delivery-limit: 0}}`)
	s.traffic("dead", "stranger").fill(2)
	s.traffic("in", "k").fill(3)
	s.reject()
	s.awaitReady("graves", 5)

	s.Queues = []string{"graves"}
	if _, _, err := reconcile.Peek(t.Context(), s.Options, reconcile.Selection{}); !errors.Is(err, reconcile.ErrBlocked) {
		t.Fatalf("got %v", err)
	}
	if done := s.replay(reconcile.Selection{Limit: 2}, "graves"); done.Replayed != 2 || done.Stranded != 2 {
		t.Fatalf("got %+v", done)
	}
	if left, back := s.ready("graves"), s.ready("jobs"); left != 3 || back != 2 {
		t.Errorf("%d are left and %d are back", left, back)
	}
	s.Queues = []string{"grave"}
	if _, _, err := reconcile.Peek(t.Context(), s.Options, reconcile.Selection{}); !errors.Is(err, reconcile.ErrInvalid) || !strings.Contains(err.Error(), `"graves"`) {
		t.Errorf("got %v", err)
	}
}
