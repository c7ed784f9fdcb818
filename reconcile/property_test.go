package reconcile_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

// randomTopology draws from few names, so that one topology shares objects with the next.
// What an object is follows from its name and from variant: the same variant needs no migration.
func randomTopology(random *rand.Rand, variant int) string {
	exchangeKeys := []string{"type: direct", "type: topic", "type: fanout", "type: headers", "internal: true", "unroutable: true"}
	queueKeys := []string{"type: classic", "ttl: 1h", "deadLetter: true", "retry: [1s, 1m]", "delay: 2s", "type: quorum", "arguments: {x-max-priority: 3, note: 1.5}"}
	exchanges, queues := []string{"amq.topic"}, []string{}
	var body strings.Builder
	body.WriteString("exchanges:\n")
	for i := range exchangeKeys {
		if random.IntN(3) > 0 {
			exchanges = append(exchanges, fmt.Sprint("e", i))
			fmt.Fprintf(&body, "- {name: e%d, %s}\n", i, exchangeKeys[(i+variant)%len(exchangeKeys)])
		}
	}
	body.WriteString("queues:\n")
	for i := range queueKeys {
		if random.IntN(3) > 0 {
			queues = append(queues, fmt.Sprint("q", i))
			fmt.Fprintf(&body, "- {name: q%d, %s}\n", i, queueKeys[(i+variant)%len(queueKeys)])
		}
	}
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var bindings []string
	for range random.IntN(12) {
		destination := pick(exchanges...) + ", destinationType: exchange"
		if len(queues) > 0 && random.IntN(4) > 0 {
			destination = pick(queues...)
		}
		bindings = append(bindings, fmt.Sprintf("- {sourceExchange: %s, destination: %s, routingKey: %q, arguments: {%s}}\n",
			pick(exchanges...), destination, pick("", "a", "a.*", "#", "a/b c%"), pick("", "", "n: 1", "n: '1'", "x-match: any, n: 1.0")))
	}
	slices.Sort(bindings)
	return body.String() + "bindings:\n" + strings.Join(slices.Compact(bindings), "")
}

func TestAnyTopologyLeadsToAnyOther(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		random := rand.New(rand.NewPCG(2027, uint64(s.Transport[0])))
		s = s.with(pruning).with(consenting)
		for step := range 20 {
			s = s.holding(randomTopology(random, 0))
			t.Logf("step %d:\n%s", step, s.YAML)
			s.run(reconcile.Apply, nil)
			s.run(reconcile.Drift, nil)
			exported, _, err := reconcile.Export(t.Context(), s.Options)
			must(t, err)
			s.with(func(o *reconcile.Options) { o.YAML = exported }).run(reconcile.Drift, nil)
		}
	})
}

func TestAnyTopologyMigratesToAnyOther(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(2027, 5))
	s := newSite(t).with(pruning).with(consenting)
	s.Migrate = true
	replaced := 0
	for variant := range 7 {
		s = s.holding(randomTopology(random, variant))
		t.Logf("variant %d:\n%s", variant, s.YAML)
		replaced += s.run(reconcile.Apply, nil).Summary().Replace
		s.run(reconcile.Drift, nil)
	}
	if replaced < 10 {
		t.Fatalf("only %d objects were replaced", replaced)
	}
}
