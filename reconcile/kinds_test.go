package reconcile_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

// exported gives the site its own export as its file.
func (s site) exported() site {
	s.t.Helper()
	s.VHosts, s.YAML = []string{s.vhost}, nil
	text, _, err := reconcile.Export(s.t.Context(), s.Options)
	must(s.t, err)
	s.VHosts, s.YAML = nil, text
	return s
}

// Each kind goes through create, change, drift by hand, export and removal.
func TestResourceKinds(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		// In entry and byHand, %d is a number that changes. USER and VHOST stand for the test's own.
		key, entry, target string
		path, byHand       string
		// shown is how the broker shows the number.
		shown string
	}{
		{"policies", "[{name: p, pattern: ^a, priority: 3, definition: {max-length: %d}}]", "policy p",
			"policies/VHOST/p", `{"pattern": "^a", "priority": 3, "definition": {"max-length": %d}}`, `"max-length":%d`},
		{"operatorPolicies", "[{name: p, pattern: ^a, definition: {max-length: %d}}]", "operator policy p",
			"operator-policies/VHOST/p", `{"pattern": "^a", "apply-to": "queues", "definition": {"max-length": %d}}`, `"max-length":%d`},
		{"limits", "{maxQueues: %d, maxConnections: 50}", "limits of vhost VHOST",
			"parameters/vhost-limits/VHOST/limits", `{"value": {"max-queues": %d}}`, `"max-queues":%d`},
		{"permissions", "[{user: USER, read: a%d}]", "permission USER",
			"permissions/VHOST/USER", `{"configure": "", "write": "", "read": "a%d"}`, `"read":"a%d"`},
		{"topicPermissions", "[{user: USER, exchange: amq.topic, write: a%d}]", "topic permission USER on amq.topic",
			"topic-permissions/VHOST/USER", `{"exchange": "amq.topic", "write": "a%d", "read": ""}`, `"write":"a%d"`},
		{"federationUpstreams", "[{name: f, uri: 'amqp:///VHOST', options: {expires: %d}}]", "federation upstream f",
			"parameters/federation-upstream/VHOST/f", `{"value": {"uri": "amqp:///VHOST", "expires": %d}}`, `"expires":%d`},
		{"shovels", "[{name: s, sourceUri: 'amqp:///VHOST', destinationUri: ['amqp:///VHOST'], options: {src-queue: a, dest-queue: b, reconnect-delay: %d}}]", "shovel s",
			"parameters/shovel/VHOST/s", `{"value": {"src-uri": "amqp:///VHOST", "dest-uri": "amqp:///VHOST", "src-queue": "a", "dest-queue": "b", "reconnect-delay": %d}}`, `"reconnect-delay":%d`},
	} {
		t.Run(tc.key, func(t *testing.T) {
			t.Parallel()
			const queues = "queues: [{name: a}, {name: b}]\n"
			s := newSite(t).holding(queues)
			s.IncludeUsers = true
			s.converge()
			own := strings.NewReplacer("VHOST", s.vhost, "USER", s.broker.User(t, s.broker.VHost(t), testbroker.Access{}).Username).Replace
			with := func(number int) site { return s.holding(queues + tc.key + ": " + own(fmt.Sprintf(tc.entry, number))) }
			holds := func(number int) bool {
				answer, _ := s.broker.Call(http.MethodGet, own(tc.path), "")
				return strings.Contains(string(answer), fmt.Sprintf(tc.shown, number))
			}
			step := func(to site, action string, number int) {
				t.Helper()
				if s.wantChanges(to.converge(), action+" "+own(tc.target)); holds(number) == (action == "delete") {
					t.Fatalf("the broker does not show the %s", action)
				}
			}
			step(with(10), "create", 10)
			step(with(20), "update", 20)
			s.broker.API(t, http.MethodPut, own(tc.path), own(fmt.Sprintf(tc.byHand, 30)))
			with(20).run(reconcile.Drift, reconcile.ErrDrift)
			step(with(20), "update", 20)

			s.with(pruning).run(reconcile.Drift, nil) // a file that does not mention the kind leaves it alone
			export := s.exported()
			none := s.holding(queues + tc.key + ": " + tc.entry[:1] + tc.entry[len(tc.entry)-1:])
			if listed := none.run(reconcile.Drift, reconcile.ErrDrift).Plans[0].Undeclared; len(listed) != 1 || listed[0].String() != own(tc.target) {
				t.Fatalf("undeclared: %v", listed)
			}
			step(none.with(pruning), "delete", 20)
			step(export, "create", 20)
		})
	}
}

func TestVHostProperties(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	want := func(shown string) {
		t.Helper()
		got := testbroker.Get[struct {
			Description string
			Tags        []string
			Type        string `json:"default_queue_type"`
		}](t, s.broker, testbroker.Path("vhosts", s.vhost))
		if fmt.Sprint(got) != shown {
			t.Fatalf("got %v, want %s", got, shown)
		}
	}
	s.holding("description: one\ntags: [b, a]\ndefaultQueueType: quorum").converge()
	want("{one [a b] quorum}")
	s.wantChanges(s.holding("description: two").converge(), "update vhost "+s.vhost)
	want("{two [a b] quorum}")

	export := s.exported()
	s.api(http.MethodPut, `{"description": "by hand", "tags": "c", "default_queue_type": "classic"}`, "vhosts")
	s.holding("queues: []").run(reconcile.Drift, nil)
	export.run(reconcile.Drift, reconcile.ErrDrift)
	export.converge()
	want("{two [a b] quorum}")
	s.holding("description: ''\ntags: []").converge()
	want("{ [] quorum}")

	s.YAML = fmt.Appendf(nil, "decommission: {virtualHosts: [{name: %s, delete: true}]}", s.vhost)
	s.wantChanges(s.converge(), "delete vhost "+s.vhost)
}

func TestMissingPluginIsNamedBeforeAnyChange(t *testing.T) {
	t.Parallel()
	s := newSiteOn(t, testbroker.Start(t, testbroker.Options{Plugins: []string{"rabbitmq_management"}}))
	s.holding("shovels: []\nfederationUpstreams: []").converge()
	s.exported()
	result := s.holding(`queues: [{name: q}]
exchanges: [{name: x, type: x-consistent-hash}]
federationUpstreams: [{name: f, uri: "amqp://"}]
shovels: [{name: s, sourceUri: "amqp://", destinationUri: "amqp://", options: {src-queue: q, dest-queue: r}}]`).run(reconcile.Apply, reconcile.ErrBlocked)
	for _, plugin := range []string{"x-consistent-hash", "rabbitmq_federation", "rabbitmq_shovel"} {
		if !slices.ContainsFunc(blockReasons(result), func(reason string) bool { return strings.Contains(reason, plugin) }) {
			t.Errorf("%s is not named in %q", plugin, blockReasons(result))
		}
	}
	if made := s.names("queues"); made != nil {
		t.Errorf("it made %q", made)
	}
}

func blockReasons(result *reconcile.Result) (reasons []string) {
	for _, change := range result.Plans[0].Changes {
		for _, blocker := range change.Blockers() {
			reasons = append(reasons, blocker.Reason)
		}
	}
	return reasons
}
