// Command lint times Validate, with lint, against a bare parse of the same YAML.
package main

import (
	"bytes"
	"fmt"
	"runtime"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

const (
	rounds = 5
	queues = 10_000
)

// shape is a kind of file. In its texts, %[1]d is the number of a queue and %[2]d that of its exchange.
type shape struct {
	name string
	// queue is more keys for each queue, and key the pattern of its second binding.
	queue, key string
	// vhost is more keys for the vhost.
	vhost string
	goal  float64
}

var shapes = []shape{
	{name: "plain", key: "order.*.q%[1]d", goal: 3},
	{
		name: "dead letters by topic, policies", key: "order.*.q%[1]d", goal: 3,
		queue: "        ttl: 1h\n        arguments: {x-dead-letter-exchange: e0, x-dead-letter-routing-key: order.failed.q0}\n",
		vhost: "    policies:\n      - {name: caps, pattern: '^q\\d+$', definition: {max-length: 100000}}\n      - {name: big, pattern: '0$', priority: 1, definition: {max-length: 1000000}}\n",
	},
	{name: "two warnings on each queue", key: "order.q%[1]d*", queue: "        type: quorum\n", goal: 3},
	{name: "retry on each queue (9 more objects each)", key: "order.*.q%[1]d", queue: "        retry: [5s, 1m]\n"},
}

// file has two bindings for each queue.
func (s shape) file(queues int) []byte {
	const exchanges = 100
	var text bytes.Buffer
	text.WriteString("virtualHosts:\n  - name: bench\n" + s.vhost + "    exchanges:\n")
	for i := range exchanges {
		fmt.Fprintf(&text, "      - name: e%d\n", i)
	}
	text.WriteString("    queues:\n")
	for i := range queues {
		fmt.Fprintf(&text, "      - name: q%[1]d\n"+s.queue, i, i%exchanges)
	}
	text.WriteString("    bindings:\n")
	for i := range queues {
		for _, key := range []string{"q%[1]d", s.key} {
			fmt.Fprintf(&text, "      - sourceExchange: e%[2]d\n        destination: q%[1]d\n        routingKey: "+key+"\n", i, i%exchanges)
		}
	}
	return text.Bytes()
}

func trial(work func()) bench.Trial {
	return func() time.Duration {
		runtime.GC()
		return bench.Time(work)
	}
}

func validate(content []byte) bench.Trial {
	return trial(func() { bench.Must(reconcile.Validate(reconcile.Options{YAML: content})) })
}

func parse(content []byte) bench.Trial {
	return trial(func() { bench.Check(yaml.Unmarshal(content, new(yaml.Node))) })
}

func main() {
	bench.Section("Validate with lint, against parsing the YAML into nodes: 10,000 queues and 20,000 bindings")
	for _, s := range shapes {
		content := s.file(queues)
		times := bench.Medians(rounds, validate(content), parse(content))
		bench.Within(s.name, times[0], times[1], s.goal)
	}
	bench.Section("Growth: 40,000 queues against 10,000, where linear is 4x")
	large, small := shapes[0].file(4*queues), shapes[0].file(queues)
	times := bench.Medians(rounds, parse(large), parse(small))
	bench.Within("the bare parse, for comparison", times[0], times[1], 0)
	for _, s := range shapes[:3] {
		times := bench.Medians(rounds, validate(s.file(4*queues)), validate(s.file(queues)))
		bench.Within(s.name, times[0], times[1], 0)
	}
}
