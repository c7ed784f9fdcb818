package lint_test

import (
	"cmp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const onlyFrom4 = "by the default of RabbitMQ 4"

// Each case is a file with a hole. With the fault in it, lint warns and the
// broker loses a confirmed message; with the cure, lint is silent and the message is kept.
var lossCases = []struct {
	code, name, body, fault, cure string
	// key defaults to "k". The message goes to the exchange "in".
	key string
	// act defaults to nothing.
	act func(*testing.T, *amqp.Channel)
}{
	{code: "missing-dead-letter-exchange", act: reject, fault: "lxd", cure: "dlx",
		body: "exchanges: [{name: in, type: fanout}, {name: dlx, type: fanout}], queues: [{name: q, bindings: [in], arguments: {x-dead-letter-exchange: @}}, {name: kept, bindings: [dlx]}]"},
	{code: "unroutable-dead-letters", act: reject, fault: "failed", cure: "kept",
		body: "exchanges: [{name: in, type: fanout}, {name: dlx, type: direct}], queues: [{name: q, bindings: [in], arguments: {x-dead-letter-exchange: dlx, x-dead-letter-routing-key: @}}, {name: kept, bindings: [dlx]}]"},
	{code: "unroutable-dead-letters", name: "with its own key", key: "order.paid", act: reject, fault: "q", cure: "order.paid",
		body: "exchanges: [{name: in}, {name: dlx, type: direct}], queues: [{name: q, bindings: [{exchange: in, routingKey: order.*}], arguments: {x-dead-letter-exchange: dlx}}, {name: kept, bindings: [{exchange: dlx, routingKey: @}]}]"},
	{code: "missing-alternate-exchange", fault: "other", cure: "rest",
		body: "exchanges: [{name: in, arguments: {alternate-exchange: @}}, {name: rest, type: fanout}], queues: [{name: kept, bindings: [rest]}]"},
	{code: "useless-alternate-exchange", fault: "direct", cure: "fanout",
		body: "exchanges: [{name: in, arguments: {alternate-exchange: rest}}, {name: rest, type: @}], queues: [{name: kept, bindings: [{exchange: rest, routingKey: ''}]}]"},
	{code: "drops-messages", name: "by TTL", fault: "false", cure: "{queueName: kept}",
		body: "exchanges: [{name: in, type: fanout}], queues: [{name: q, ttl: 1ms, bindings: [in], deadLetter: @}]"},
	{code: "drops-messages", name: "by length", fault: "false", cure: "{queueName: kept}",
		body: "exchanges: [{name: in, type: fanout}], queues: [{name: q, arguments: {x-max-length: 0}, bindings: [in], deadLetter: @}]"},
	{code: "delivery-limit-drops-messages", act: requeue(2), fault: "false", cure: "{queueName: kept}",
		body: "exchanges: [{name: in, type: fanout}], queues: [{name: q, type: quorum, arguments: {x-delivery-limit: 2}, bindings: [in], deadLetter: @}]"},
	{code: "delivery-limit-drops-messages", name: onlyFrom4, act: requeue(20), fault: "false", cure: "{queueName: kept}",
		body: "exchanges: [{name: in, type: fanout}], queues: [{name: q, type: quorum, bindings: [in], deadLetter: @}]"},
	{code: "expiry-cycle", fault: "q", cure: "kept",
		body: "exchanges: [{name: in, type: fanout}], queues: [{name: q, ttl: 1ms, bindings: [in], deadLetter: {destinationType: queue, queueName: wait}}, {name: wait, ttl: 1ms, deadLetter: {destinationType: queue, queueName: @}}, {name: kept}]"},
	{code: "exchange-leads-nowhere", fault: "", cure: "in",
		body: "exchanges: [{name: in, type: fanout}], queues: [{name: kept, bindings: [@]}]"},
	{code: "wildcard-on-direct", fault: "direct", cure: "topic",
		body: "exchanges: [{name: in, type: @}], queues: [{name: kept, bindings: [{exchange: in, routingKey: '#'}]}]"},
	{code: "malformed-topic-pattern", key: "order.paid", fault: "order*", cure: "order.*",
		body: "exchanges: [{name: in}], queues: [{name: kept, bindings: [{exchange: in, routingKey: @}]}]"},
	{code: "mistyped-argument", act: reject, fault: "x-deadletter-exchange", cure: "x-dead-letter-exchange",
		body: "exchanges: [{name: in, type: fanout}], queues: [{name: q, bindings: [in], arguments: {@: amq.fanout}}, {name: kept, bindings: [amq.fanout]}]"},
	{code: "shadowed-policy", act: reject, fault: "-1", cure: "1",
		body: "exchanges: [{name: in, type: fanout}], queues: [{name: q, bindings: [in]}, {name: kept, bindings: [amq.fanout]}], policies: [{name: all, pattern: ., definition: {consumer-timeout: 9999999}}, {name: dlx, pattern: ^q, priority: @, definition: {dead-letter-exchange: amq.fanout}}]"},
	{code: "overridden-argument", fault: "0", cure: "9",
		body: "exchanges: [{name: in, type: fanout}], queues: [{name: kept, bindings: [in], arguments: {x-max-length: 9}, silence: drops-messages}], policies: [{name: p, pattern: ^kept, definition: {max-length: @}}]"},
	{code: "inapplicable-policy", act: reject, fault: "delivery-limit", cure: "max-length",
		body: "exchanges: [{name: in, type: fanout}], queues: [{name: q, bindings: [in]}, {name: kept, bindings: [amq.fanout]}], policies: [{name: dlx, pattern: ^q, definition: {dead-letter-exchange: amq.fanout, @: 5}}]"},
}

func reject(t *testing.T, channel *amqp.Channel) {
	delivery, ok, err := channel.Get("q", false)
	if !ok || err != nil || delivery.Reject(false) != nil {
		t.Fatal("nothing to reject", err)
	}
}

// requeue hands the message back, once more than a delivery limit allows.
func requeue(limit int) func(*testing.T, *amqp.Channel) {
	return func(t *testing.T, channel *amqp.Channel) {
		for range limit + 1 {
			testbroker.Eventually(t, "the message is delivered again", func() bool {
				delivery, ok, err := channel.Get("q", false)
				return ok && err == nil && delivery.Reject(true) == nil
			})
		}
	}
}

func TestEachLossHappens(t *testing.T) {
	t.Parallel()
	for _, c := range lossCases {
		if c.name == onlyFrom4 && testbroker.Shared(t).Version[0] == '3' {
			continue
		}
		t.Run(strings.TrimSpace(c.code+" "+c.name), func(t *testing.T) {
			t.Parallel()
			// send returns the count of the messages in all queues, and in "kept".
			send := func(filling, wantCodes string) func() (all, kept int) {
				result, channel := apply(t, strings.Replace(c.body, "@", filling, 1))
				if got := codes(result.Diagnostics); got != wantCodes {
					t.Errorf("with %q got %v, want %q", filling, result.Diagnostics, wantCodes)
				}
				testbroker.Publish(t, channel, "in", cmp.Or(c.key, "k"), amqp.Publishing{})
				if c.act != nil {
					c.act(t, channel)
				}
				return func() (all, kept int) {
					for queue := range topology.All[*topology.Queue](result.Topology) {
						ready := testbroker.Ready(t, channel, queue.Name)
						if all += ready; queue.Name == "kept" {
							kept = ready
						}
					}
					return all, kept
				}
			}
			faulty, cured := send(c.fault, c.code), send(c.cure, "")
			// The cured vhost got its message later, so by now the faulty one has had as long to deliver its own.
			testbroker.Eventually(t, "the cure keeps the message", func() bool { _, kept := cured(); return kept == 1 })
			testbroker.Eventually(t, "the message is in no queue", func() bool { all, _ := faulty(); return all == 0 })
		})
	}
}
