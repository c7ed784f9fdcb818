package reconcile_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

func TestReleasedFilesShowNoDrift(t *testing.T) {
	t.Parallel()
	for file, state := range map[string]string{"shop.yaml": "shop.json", "shop.export.yaml": "shop.json", "mesh.yaml": "mesh.json"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			s := releasedSite(t, file)
			if file == "mesh.yaml" {
				s.Locations = []string{"paris"}
			}
			s.loadReleased(state)
			s.run(reconcile.Drift, nil)
		})
	}
}

func TestReleasedDeadLettersOpen(t *testing.T) {
	t.Parallel()
	s := releasedSite(t, "shop.yaml")
	s.loadReleased("shop.json")
	s.Queues = []string{"billing.dlq", "audit.dlq", "ledger.failed", "mail.retry.slow"}
	found, _, err := reconcile.Peek(t.Context(), s.Options, reconcile.Selection{})
	must(t, err)
	var seen []string
	for _, queue := range found {
		for _, m := range queue.Messages {
			seen = append(seen, fmt.Sprintf("%s from %s %s failed in %s, %d times, on %s: %s",
				m.Body, m.Exchange, m.RoutingKey, m.FailedIn, m.Attempts, m.FailedAt.UTC().Format(time.DateOnly), m.Error))
		}
	}
	slices.Sort(seen)
	if want := []string{
		`{"id":"declined"} from orders order.placed.web failed in billing, 3 times, on 2027-01-04: the card was declined`,
		`{"id":"malformed"} from orders order.placed.app failed in billing, 1 times, on 2027-01-04: no such account`,
		`{"id":"partitioned"} from ledger.partitions ledger.p1 failed in ledger.p1, 1 times, on 2027-01-04: no such account`,
		`{"id":"rejected"} from tiers gold failed in audit, 0 times, on 2027-01-04: rejected`,
		`{"id":"waiting"} from orders order.paid failed in mail, 2 times, on 2027-01-04: the card was declined`,
	}; !slices.Equal(seen, want) {
		t.Errorf("peek shows\n%s", strings.Join(seen, "\n"))
	}

	s.Queues = s.Queues[:3]
	_, _, err = reconcile.Replay(t.Context(), s.Options, reconcile.Selection{})
	must(t, err)
	for _, queue := range s.Queues {
		s.wantReady(queue, 0)
	}
	for queue, want := range map[string][]string{
		"billing":   {"declined order.placed.web", "malformed order.placed.app"},
		"audit":     {"rejected gold"},
		"ledger.p1": {"partitioned ledger.p1"},
	} {
		var got []string
		for _, delivery := range s.takeReleased(queue) {
			got = append(got, delivery.MessageId+" "+wire.ReadOrigin(&delivery).Key)
			if retries := wire.RetryCount(delivery.Headers, queue); retries != 0 {
				t.Errorf("%s has spent %d retries already", delivery.MessageId, retries)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("replay gave queue %s %q, want %q", queue, got, want)
		}
	}
}

func TestReleasedRetryKeepsItsCount(t *testing.T) {
	t.Parallel()
	s := releasedSite(t, "shop.yaml")
	s.loadReleased("shop.json")
	// The step takes a day. A length limit dead-letters the message along the same route.
	s.api(http.MethodPut, `{"pattern": "^mail.retry.slow$", "definition": {"max-length": 0}}`, "policies", "hurry")

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	client, err := rmq.ConnectWith(ctx, s.Connection)
	must(t, err)
	defer client.Close(t.Context())
	var got rmq.Delivery
	must(t, client.Subscribe(ctx, rmq.Subscription{Queue: "mail"}, func(_ context.Context, d rmq.Delivery) error {
		got = d
		stop()
		return nil
	}))
	if got.Attempt != 3 || got.Key != "order.paid" || got.LastFailure.Error != "the card was declined" {
		t.Errorf("the handler got %+v", got.Metadata)
	}
}

func TestReleasedMigrationsFinish(t *testing.T) {
	t.Parallel()
	for state, want := range map[string]string{
		"queue-shut": "12345", "queue-absent": "12345", "queue-returning": "12345", "queue-refilled": "12345",
		"exchange-stripped": "12345", "exchange-absent": "123", "alternate-bare": "12345",
	} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			subject, _, _ := strings.Cut(state, "-")
			s := releasedSite(t, subject+".yaml")
			s.loadReleased(state + ".json")
			s.run(reconcile.Drift, reconcile.ErrDrift)

			s.Migrate = true
			s.converge()
			s.run(reconcile.Drift, nil)
			for _, collection := range []string{"queues", "exchanges", "policies"} {
				if left := strings.Join(s.names(collection), " "); strings.Contains(left, wire.MigrationPrefix) {
					t.Errorf("helpers are left among the %s: %s", collection, left)
				}
			}

			testbroker.Publish(t, s.channel(), "in", "job.new", amqp.Publishing{Body: []byte("!")})
			deliveries := s.takeReleased("jobs")
			var got []byte
			for _, delivery := range deliveries {
				got = append(got, delivery.Body...)
				if origin := wire.ReadOrigin(&delivery); origin.Exchange != "in" || delivery.RoutingKey != "job.new" {
					t.Errorf("message %s is from %q, with the key %q", delivery.Body, origin.Exchange, delivery.RoutingKey)
				}
			}
			if string(got) != want+"!" {
				t.Fatalf("the queue holds %s, want %s!", got, want)
			}
			if second := deliveries[1]; second.Expiration != "86400000" || second.Headers["tenant"] != int32(7) {
				t.Errorf("message 2 has the expiration %q and the headers %v", second.Expiration, second.Headers)
			}
		})
	}
}

// releasedSite has a file of testdata/released, whose README says how they were made.
func releasedSite(t *testing.T, file string) site {
	s := newSite(t)
	t.Cleanup(func() { _, _ = s.broker.Call(http.MethodDelete, "users/"+s.vhost, "") })
	variables := map[string]string{"VHOST": s.vhost, "SERVICE_USER": s.vhost, "PEER": peerURI(s.broker)}
	locationVariables(variables, "paris", s.broker)
	s.Variables = func(name string) string { return variables[name] }
	s.YAML = s.readReleased(file)
	return s
}

func (s site) readReleased(file string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", "released", file))
	must(s.t, err)
	names := strings.NewReplacer("recorded-vhost", s.vhost, "recorded-user", s.vhost, "recorded-peer", peerURI(s.broker))
	return []byte(names.Replace(string(content)))
}

// releasedState is what a broker held.
type releasedState struct {
	Definitions map[string]json.RawMessage
	Messages    []struct {
		Queue, Exchange, Key, Body string
		Properties                 amqp.Publishing
		Headers                    releasedTable
	}
}

// releasedValue keeps a header's type, which plain JSON would lose. One field is set.
type releasedValue struct {
	Text  *string
	Int32 *int32
	Int64 *int64
	Time  *time.Time
	List  []releasedValue
	Table releasedTable
}

type releasedTable map[string]releasedValue

func (t releasedTable) amqp() amqp.Table {
	table := amqp.Table{}
	for name, value := range t {
		table[name] = value.amqp()
	}
	return table
}

func (v releasedValue) amqp() any {
	switch {
	case v.Text != nil:
		return *v.Text
	case v.Int32 != nil:
		return *v.Int32
	case v.Int64 != nil:
		return *v.Int64
	case v.Time != nil:
		return *v.Time
	case v.Table != nil:
		return v.Table.amqp()
	}
	var list []any
	for _, item := range v.List {
		list = append(list, item.amqp())
	}
	return list
}

// loadReleased fills the queues before the exchanges exist. A stand-in can then
// give each message the exchange and the key that it had, and route it to its queue alone.
func (s site) loadReleased(file string) {
	var state releasedState
	must(s.t, json.Unmarshal(s.readReleased(file), &state))
	define := func(lists ...string) {
		part := map[string]json.RawMessage{}
		for _, list := range lists {
			if rows := state.Definitions[list]; rows != nil {
				part[list] = rows
			}
		}
		encoded, err := json.Marshal(part)
		must(s.t, err)
		s.broker.API(s.t, http.MethodPost, "definitions", string(encoded))
	}

	define("vhosts", "users", "permissions", "policies", "queues")
	channel := s.channel()
	for _, m := range state.Messages {
		message := m.Properties
		message.Headers, message.Body = m.Headers.amqp(), []byte(m.Body)
		if m.Exchange == "" { // its key is the queue's name
			testbroker.Publish(s.t, channel, "", m.Key, message)
			continue
		}
		must(s.t, channel.ExchangeDeclare(m.Exchange, "fanout", false, false, false, false, nil))
		must(s.t, channel.QueueBind(m.Queue, "", m.Exchange, false, nil))
		testbroker.Publish(s.t, channel, m.Exchange, m.Key, message)
		must(s.t, channel.ExchangeDelete(m.Exchange, false, false))
	}
	define("exchanges", "bindings", "topic_permissions", "parameters")
}

// takeReleased empties a queue.
func (s site) takeReleased(queue string) (deliveries []amqp.Delivery) {
	channel := s.channel()
	for {
		delivery, found, err := channel.Get(queue, true)
		must(s.t, err)
		if !found {
			return deliveries
		}
		deliveries = append(deliveries, delivery)
	}
}
