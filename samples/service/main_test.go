package main

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func TestMain(m *testing.M) { testbroker.Main(m) }

// billing is that queue of shop.yaml as the broker holds it, with shorter delays.
const billing = `{
"exchanges": [
  {"name": "orders", "type": "topic", "durable": true},
  {"name": "billing.retry", "type": "direct", "durable": true},
  {"name": "billing.dlx", "type": "direct", "durable": true}],
"queues": [
  {"name": "billing", "durable": true, "arguments": {}},
  {"name": "billing.dlq", "durable": true, "arguments": {}},
  {"name": "wait", "durable": true, "arguments": {"x-message-ttl": 10, "x-dead-letter-exchange": "billing.retry", "x-dead-letter-routing-key": "billing"}}],
"bindings": [
  {"source": "orders", "destination": "billing", "destination_type": "queue", "routing_key": "order.placed.*", "arguments": {}},
  {"source": "billing.retry", "destination": "billing", "destination_type": "queue", "routing_key": "billing", "arguments": {}},
  {"source": "billing.retry", "destination": "wait", "destination_type": "queue", "routing_key": "billing.retry.step1", "arguments": {}},
  {"source": "billing.retry", "destination": "wait", "destination_type": "queue", "routing_key": "billing.retry.step2", "arguments": {}},
  {"source": "billing.dlx", "destination": "billing.dlq", "destination_type": "queue", "routing_key": "billing", "arguments": {}}]}`

func TestServiceNeedsOnlyTheVariables(t *testing.T) {
	broker := testbroker.Shared(t)
	vhost := broker.VHost(t)
	broker.API(t, http.MethodPost, testbroker.Path("definitions", vhost), billing)
	user := broker.User(t, vhost, testbroker.Access{Configure: "^$", Write: `^(orders|billing\.(retry|dlx))$`, Read: "^billing$"})
	t.Setenv(rmq.EnvPrefix+"CONNECTION_STRING", "amqp://"+user.Username+":"+user.Password+"@"+broker.AMQPAddress()+"/"+vhost)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	var out strings.Builder
	if err := run(ctx, &out); err != nil {
		t.Fatal(err)
	}
	want := `order A-1, attempt 1: handled
order A-2, attempt 1: retried
order A-2, attempt 2: handled
order A-3, attempt 1: retried
order A-3, attempt 2: retried
order A-3, attempt 3: dead-lettered
`
	got := strings.Join(slices.Sorted(strings.Lines(out.String())), "")
	if dead := testbroker.Ready(t, broker.Channel(t, vhost), "billing.dlq"); got != want || dead != 1 {
		t.Fatalf("%d dead letters after\n%s", dead, got)
	}
}
