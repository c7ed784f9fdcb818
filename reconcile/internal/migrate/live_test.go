package migrate_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func TestClassicToQuorumAndBackUnderLoad(t *testing.T) {
	t.Parallel()
	s := newSite(t, routed("type: classic"))
	tr := s.traffic("in", "a.b").fill(20_000).start(4, 4*time.Millisecond)
	s.holding(routed("type: quorum")).converge()
	s.converge()
	if result := tr.wantOnce("jobs"); result.late*100 >= result.confirmed {
		t.Errorf("1%% or more out of order: %+v", result)
	}
}

func TestSubscribersCarryOn(t *testing.T) {
	t.Parallel()
	s := newSite(t, routed("type: classic, retry: [1s]"))
	tr := s.traffic("in", "a.b").fill(2000).start(2, 10*time.Millisecond)
	var mutex sync.Mutex
	var handled []string
	client := s.client()
	go func() {
		_ = client.Subscribe(t.Context(), rmq.Subscription{Queue: "jobs", Concurrency: 2}, func(_ context.Context, d rmq.Delivery) error {
			if time.Sleep(2 * time.Millisecond); d.Exchange != "in" || d.Key != "a.b" {
				t.Errorf("the handler saw exchange %q and key %q", d.Exchange, d.Key)
			}
			mutex.Lock()
			defer mutex.Unlock()
			handled = append(handled, string(d.Body))
			return nil
		})
	}()
	s.holding(routed("type: quorum, retry: [1s]")).converge()
	s.converge()
	tr.stop()
	testbroker.Eventually(t, "every message is handled", func() bool {
		mutex.Lock()
		defer mutex.Unlock()
		return len(handled) >= len(tr.confirmed) && tr.tally(handled).lost == 0
	})
}

func TestExchangeChangesUnderLoad(t *testing.T) {
	t.Parallel()
	const queues = `queues:
- {name: a, bindings: [{exchange: events, routingKey: k}]}
- {name: b, type: quorum, bindings: [{exchange: events, routingKey: k}, {exchange: events, routingKey: other}]}
- {name: c, bindings: [{exchange: below}]}
bindings:
- {sourceExchange: above, destination: events, destinationType: exchange}
- {sourceExchange: events, destination: below, destinationType: exchange, routingKey: k}
`
	file := func(keys string) string {
		return queues + "exchanges: [{name: above, type: fanout}, {name: below, type: fanout}, {name: events, " + keys + "}]"
	}
	for name, change := range map[string][2]string{
		"direct to topic":               {"type: direct", "type: topic"},
		"fanout to direct":              {"type: fanout", "type: direct"},
		"gains an alternate exchange":   {"type: topic", "type: topic, unroutable: true"},
		"has its own alternate already": {"type: direct, unroutable: true", "type: topic, unroutable: true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, file(change[0]))
			tr := s.traffic("events", "k").start(3, 2*time.Millisecond)
			upstream := s.traffic("above", "k")
			upstream.sources = tr.sources
			upstream.start(1, 2*time.Millisecond)
			s.holding(file(change[1])).converge()
			tr.stop()
			upstream.stop()
			for body := range upstream.confirmed {
				tr.confirmed[body] = true
			}
			for _, queue := range []string{"a", "b", "c"} {
				tr.wantOnce(queue)
			}
		})
	}
}
