package reconcile_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const boundByPresence = `queues: [{name: tagged, bindings: [{exchange: amq.headers, headers: {tag: null, tier: 2}}]}]
tests:
- {exchange: amq.headers, headers: {tag: any, tier: 2}, expect: [tagged]}
- {exchange: amq.headers, headers: {tier: 2}, expect: []}`

func (s site) wantRoutingByPresence() {
	s.t.Helper()
	channel := s.channel()
	must(s.t, channel.Publish("amq.headers", "", false, false, amqp.Publishing{Headers: amqp.Table{"tier": int64(2)}}))
	testbroker.Publish(s.t, channel, "amq.headers", "", amqp.Publishing{Headers: amqp.Table{"tag": "any", "tier": int64(2)}})
	s.wantReady("tagged", 1)
}

func TestANullAsksOnlyThatAHeaderBeThere(t *testing.T) {
	t.Parallel()
	for _, transport := range []reconcile.Transport{reconcile.TransportAuto, reconcile.TransportAMQP, reconcile.TransportHTTP} {
		s := newSite(t).holding(boundByPresence)
		s.Transport = transport
		s.converge()
		s.wantRoutingByPresence()

		pruned := s.holding("queues: [{name: tagged}]").with(pruning).with(consenting).converge()
		s.wantChanges(pruned, `delete binding amq.headers -> tagged {tag: null, tier: 2, x-match: "all"}`)
	}
}

func TestAClientsVoidSurvivesAnExport(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding("queues: [{name: tagged}, {name: nested}]")
	s.converge()
	must(t, s.channel().QueueBind("tagged", "", "amq.headers", false, amqp.Table{"tag": nil}))
	must(t, s.channel().QueueBind("nested", "", "amq.direct", false, amqp.Table{"a": amqp.Table{"b": []any{nil, "null"}}}))
	if shown := string(s.api(http.MethodGet, "", "bindings")); !strings.Contains(shown, `"tag":`+topology.VoidAsShown.String()) {
		t.Fatalf("the broker shows %s", shown)
	}
	export := s.exported()
	if text := string(export.YAML); !strings.Contains(text, "tag: null") || strings.Contains(text, "undefined") {
		t.Fatalf("the export is\n%s", text)
	}
	export.run(reconcile.Drift, nil)

	s.api(http.MethodDelete, "", "queues", "tagged")
	s.api(http.MethodDelete, "", "queues", "nested")
	planned := export.run(reconcile.Plan, nil).Plans[0].Plan
	text, err := json.Marshal(planned)
	must(t, err)
	var read topology.Plan
	must(t, json.Unmarshal(text, &read))
	if read.Digest() != planned.Digest() || !strings.Contains(string(text), "{tag: null}") {
		t.Errorf("the plan is %s", text)
	}
	export.converge()
	s.wantRoutingByPresence()
}

func TestANullIsBlockedWithoutTheAMQPPort(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding(boundByPresence).withoutAMQP()
	result := s.run(reconcile.Apply, reconcile.ErrBlocked)
	changes := result.Plans[0].Changes
	if blocked := changes[len(changes)-1].Blocked; blocked == nil || !strings.Contains(blocked.Reason, "null argument") {
		t.Fatalf("got %v", blocked)
	}
}
