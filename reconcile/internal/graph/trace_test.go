package graph_test

import (
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/graph"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/routing"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func TestTraceTellsTheWholeWay(t *testing.T) {
	shop := load(t, `exchanges: [{name: in, type: direct, arguments: {alternate-exchange: rest}}, {name: rest, type: headers}],
 queues: [{name: q, ttl: 1h, delay: 5s, retry: [1s, 1m], bindings: [{exchange: rest, headers: {tier: 2}}]}]`)
	got := graph.Trace(shop, "v", routing.Message{Exchange: "in", RoutingKey: "k", Headers: topology.Table{"tier": topology.Int(2)}}).String()
	want := `A message with the key "k" and the headers {tier: 2}, in vhost v:

exchange in (direct)
  no binding matches -> alternate exchange rest

exchange rest (headers)
  -> queue q.delay, bound with {tier: 2, x-match: "all"}

It reaches q.delay.

queue q.delay (classic)
  if it is rejected, or expires after 5s, it goes to exchange q.delay with the key "k"
    and reaches q

queue q (classic)
  if a handler fails, it comes back after 1s, then 1m
  if it still fails or is rejected, or expires after 1h, it goes to exchange q.dlx with the key "q"
    and reaches q.dlq
`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestTraceSaysWhatItCannotTell(t *testing.T) {
	for vhost, want := range map[string]string{
		`exchanges: [{name: e, type: x-consistent-hash}]`:                                                          "cannot tell: exchange e is of type x-consistent-hash",
		`exchanges: [{name: e}], policies: [{name: p, pattern: '(*UTF8)^e', definition: {alternate-exchange: a}}]`: "cannot tell: policy p may give exchange e",
		`exchanges: [{name: e, internal: true}]`:                                                                   "the broker refuses a client",
		`exchanges: [{name: e, arguments: {alternate-exchange: a}}]`:                                               "exchange a is not declared\n\nIt reaches no queue, and is dropped",
	} {
		if got := graph.Trace(load(t, vhost), "v", routing.Message{Exchange: "e"}).String(); !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}
