package lint_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/routing"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const randomExchanges, randomQueues = 8, 8

// dice draw from few words, so that keys and patterns often meet.
type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) key(words ...string) string {
	key := make([]string, pick(d, 0, 1, 1, 1, 2, 2, 3, 4))
	for i := range key {
		key[i] = pick(d, words...)
	}
	return strings.Join(key, ".")
}

func (d dice) routingKey() string { return d.key("a", "a", "a", "b", "b", "b", "", "*", "#", "q1") }

func (d dice) exchange() string {
	return pick(d, "e", "e", "e", "e", "f") + strconv.Itoa(d.IntN(randomExchanges/2))
}

func (d dice) headers() topology.Table {
	headers := topology.Table{}
	for range d.IntN(4) {
		headers[pick(d, "h", "i", "x-j")] = pick[topology.Value](d,
			topology.Int(1), topology.Int(1), topology.Int(1), topology.Text("1"), topology.Text("1"), topology.Text(""), topology.Float(1),
			topology.Bool(true), topology.List{topology.Int(1)})
	}
	return headers
}

// vhost has every type of exchange, cycles among them, and alternate exchanges by argument and by policy.
func (d dice) vhost() string {
	var exchanges, queues, bindings []string
	for i := range randomExchanges {
		arguments := pick(d, "", "", "alternate-exchange: "+d.exchange(), "alternate-exchange: "+pick(d, d.exchange(), "missing", `""`))
		exchanges = append(exchanges, fmt.Sprintf("{name: %c%d, type: %s, arguments: {%s}}", "ef"[i%2], i/2, pick(d, "direct", "topic", "topic", "headers", "headers", "fanout"), arguments))
	}
	for i := range randomQueues {
		queues = append(queues, fmt.Sprintf("{name: q%d}", i))
	}
	for range 24 {
		destination := pick(d, "q"+strconv.Itoa(d.IntN(randomQueues)), "q"+strconv.Itoa(d.IntN(randomQueues)), d.exchange()+", destinationType: exchange")
		arguments := d.headers()
		if mode := pick(d, "", "all", "any", "any", "all-with-x", "any-with-x"); mode != "" {
			arguments[topology.ArgMatch] = topology.Text(mode)
		}
		encoded, _ := json.Marshal(arguments)
		bindings = append(bindings, fmt.Sprintf("{sourceExchange: %s, destination: %s, routingKey: %q, arguments: %s}", d.exchange(), destination, d.key("a", "a", "b", "b", "*", "#", "", "a*"), encoded))
	}
	slices.Sort(bindings)
	return fmt.Sprintf("exchanges: [%s], queues: [%s], bindings: [%s], policies: [%s, %s]", strings.Join(exchanges, ","), strings.Join(queues, ","), strings.Join(slices.Compact(bindings), ","),
		"{name: low, pattern: '[01]', definition: {alternate-exchange: "+d.exchange()+"}}",
		"{name: high, pattern: '[12]', priority: 1, definition: {"+pick(d, "alternate-exchange: "+d.exchange(), "max-length: 100000")+"}}")
}

func (d dice) message() routing.Message {
	message := routing.Message{Exchange: d.exchange(), RoutingKey: d.routingKey(), Headers: d.headers()}
	switch d.IntN(20) {
	case 0:
		message.Exchange = ""
	case 1:
		message.Headers[pick(d, "CC", "BCC")] = topology.List{topology.Text(d.routingKey())}
	}
	return message
}

func wireValue(value topology.Value) any {
	switch v := value.(type) {
	case topology.Int:
		return int32(v) // narrower than the binding's, as most clients send it
	case topology.Float:
		return float64(v)
	case topology.Bool:
		return bool(v)
	case topology.List:
		return []any{wireValue(v[0])}
	}
	return string(value.(topology.Text))
}

func TestRouterAgreesWithTheBroker(t *testing.T) {
	t.Parallel()
	const topologies, messagesEach = 20, 520
	for seed := range uint64(topologies) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			d := dice{rand.New(rand.NewPCG(seed, 7))}
			body := d.vhost()
			result, channel := apply(t, body)
			messages, confirms := make([]routing.Message, messagesEach), make([]*amqp.DeferredConfirmation, messagesEach)
			for i := range messages {
				messages[i] = d.message()
				publishing := amqp.Publishing{MessageId: strconv.Itoa(i), Headers: amqp.Table{}}
				for name, value := range messages[i].Headers {
					publishing.Headers[name] = wireValue(value)
				}
				var err error
				if confirms[i], err = channel.PublishWithDeferredConfirm(messages[i].Exchange, messages[i].RoutingKey, false, false, publishing); err != nil {
					t.Fatal(err)
				}
			}
			if slices.ContainsFunc(confirms, func(c *amqp.DeferredConfirmation) bool { return !c.Wait() }) {
				t.Fatal("a message was not confirmed")
			}

			reached, router, routed := drain(t, channel), routing.NewRouter(result.Topology), 0
			for i, message := range messages {
				got, want := router.Route(result.Topology.VHosts()[0], message), reached[strconv.Itoa(i)]
				if !slices.Equal(got.Queues, want) {
					t.Fatalf("%+v reached %v, but the router says %+v\nin %s", message, want, got, body)
				}
				routed += min(len(want), 1)
			}
			if routed == 0 || routed == len(messages) {
				t.Errorf("%d of %d messages were routed, which tests too little", routed, len(messages))
			}
		})
	}
}

// drain gives the queues that hold each message id.
func drain(t *testing.T, channel *amqp.Channel) map[string][]string {
	reached := map[string][]string{}
	for i := range randomQueues {
		queue := "q" + strconv.Itoa(i)
		waiting := testbroker.Ready(t, channel, queue)
		deliveries, err := channel.Consume(queue, "", true, false, false, false, nil)
		if err != nil {
			t.Fatal(err)
		}
		for range waiting {
			id := (<-deliveries).MessageId
			reached[id] = append(reached[id], queue)
		}
	}
	return reached
}
