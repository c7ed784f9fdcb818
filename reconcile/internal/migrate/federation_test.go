package migrate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

// drawingFrom federates what pattern matches with the vhost of far.
func drawingFrom(far site, pattern string) string {
	return fmt.Sprintf(`
policies: [{name: p, pattern: %[2]q, definition: {federation-upstream-set: all}}]
federationUpstreams: [{name: %[1]s, uri: "amqp:///%[1]s"}]`, far.vhost, pattern)
}

func (s site) awaitLink() {
	testbroker.Eventually(s.t, "the link runs", func() bool {
		return strings.Contains(string(s.broker.API(s.t, "GET", testbroker.Path("federation-links", s.vhost), "")), `"running"`)
	})
}

func TestAFederatedQueueLeavesItsUpstreamAlone(t *testing.T) {
	t.Parallel()
	far := newSite(t, routed("ttl: 1h"))
	upstream := far.traffic("in", "k").fill(5000)
	near := newSite(t, routed("ttl: 1h")+drawingFrom(far, "^jobs$"))
	near.awaitLink()
	own := near.traffic("in", "k").fill(100)
	near.holding(routed("ttl: 2h") + drawingFrom(far, "^jobs$")).converge()
	if here := near.ready("jobs"); here != len(own.confirmed) {
		t.Errorf("the queue had %d messages, and has %d", len(own.confirmed), here)
	}
	upstream.wantInOrder()
}

func TestAFederatedExchangeIsNotReplaced(t *testing.T) {
	t.Parallel()
	far := newSite(t, "exchanges: [{name: in}]")
	file := routed("ttl: 1h") + drawingFrom(far, "^in$")
	near := newSite(t, file)
	near.awaitLink()
	near.holding(strings.Replace(file, "{name: in}", "{name: in, type: fanout}", 1)).run(reconcile.Apply, reconcile.ErrBlocked, "federation link")
	near.run(reconcile.Drift, nil)
}
