package reconcile_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// behind puts a proxy of the test's own before the management API.
func (s site) behind(handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) site {
	target, err := url.Parse(s.broker.ManagementURL())
	must(s.t, err)
	next := httputil.NewSingleHostReverseProxy(target)
	next.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, next) }))
	s.t.Cleanup(proxy.Close)
	s.Connection.ManagementURL = proxy.URL
	return s
}

func TestAChangedArgumentIsBlockedAndShown(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		s.holding("queues: [{name: jobs, arguments: {x-message-ttl: 5000}}]").converge()
		edited := s.holding("queues: [{name: jobs, arguments: {x-message-ttl: 9000}}, {name: other}]")
		change := edited.run(reconcile.Plan, reconcile.ErrBlocked).Plans[0].Changes[0]
		if got := fmt.Sprint(change.Fields); got != "[{arguments.x-message-ttl 5000 9000}]" || change.Blocked.Needs != topology.Migrate {
			t.Fatalf("got %s, blocked by %v", got, change.Blocked)
		}
		edited.run(reconcile.Apply, reconcile.ErrBlocked)
		if got := s.names("queues"); !slices.Equal(got, []string{"jobs"}) {
			t.Fatalf("a blocked plan left the queues %q", got)
		}
	})
}

func TestAQueueDroppedFromTheFileKeepsItsMessages(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		s.holding("queues: [{name: jobs}]").converge()
		s.fill("jobs", 3)
		dropped := s.holding("queues: []")
		if left := dropped.converge().Plans[0].Undeclared; fmt.Sprint(left) != "[queue jobs]" {
			t.Fatalf("undeclared: %v", left)
		}
		dropped.run(reconcile.Drift, reconcile.ErrDrift)
		change := dropped.with(pruning).run(reconcile.Apply, reconcile.ErrBlocked).Plans[0].Changes[0]
		if change.Target.Name != "jobs" || !strings.Contains(change.Blocked.Reason, "3 messages") {
			t.Fatalf("%s is blocked by %v", change.Target, change.Blocked)
		}
		s.with(pruning).with(func(o *reconcile.Options) { o.YAML = []byte("\n") }).run(reconcile.Apply, reconcile.ErrInvalid)
		s.wantReady("jobs", 3)
		s.wantChanges(dropped.with(pruning).with(consenting).converge(), "delete queue jobs")
	})
}

func TestDecommissionTakesOnlyAnIdleQuorumQueue(t *testing.T) {
	for name, tc := range map[string]struct {
		use    func(site)
		reason string
	}{
		"idle":    {func(site) {}, ""},
		"message": {func(s site) { s.fill("old", 1) }, "1 message,"},
		"consumer": {func(s site) {
			_, err := s.channel().Consume("old", "", false, false, false, false, nil)
			must(s.t, err)
		}, "1 consumer"},
		"unacknowledged": {func(s site) {
			s.fill("old", 1)
			if _, got, err := s.channel().Get("old", false); !got {
				s.t.Fatal("no message", err)
			}
		}, "in use"},
	} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(t *testing.T, s site) {
				kept := s.holding("queues: [{name: old, type: quorum, bindings: [amq.direct]}]")
				kept.converge()
				tc.use(s)
				retired := s.holding("queues: []\n---\ndecommission: {virtualHosts: [{name: '${VHOST}', queues: [old]}]}")
				if tc.reason == "" {
					s.wantChanges(retired.converge(), "delete queue old", "delete binding amq.direct -> old (old)")
					return
				}
				if blocked := retired.run(reconcile.Apply, reconcile.ErrBlocked).Plans[0].Changes[0].Blocked; !strings.Contains(blocked.Reason, tc.reason) {
					t.Fatalf("blocked by %v", blocked)
				}
				kept.run(reconcile.Drift, nil) // the queue and its binding are both still there
			})
		})
	}
}

func TestDriftNamesADeletedQueueAndApplyRestoresIt(t *testing.T) {
	overBoth(t, func(_ *testing.T, s site) {
		s = s.holding("exchanges: [{name: events}]\nqueues: [{name: jobs, bindings: [events]}]")
		s.converge()
		s.api(http.MethodDelete, "", "queues", "jobs")
		s.wantChanges(s.run(reconcile.Drift, reconcile.ErrDrift), "create queue jobs", "create binding events -> jobs (jobs)")
		s.converge()
		testbroker.Publish(s.t, s.channel(), "events", "jobs", amqp.Publishing{})
		s.wantReady("jobs", 1)
	})
}

func TestArgumentsKeepTheirTypes(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		s.holding(`exchanges: [{name: events, type: headers, arguments: {ratio: 2.0, big: 9007199254740993, nested: {list: [1, "1", true], none: {}}}}]
queues: [{name: jobs, arguments: {x-max-length: 50}}]
bindings: [{sourceExchange: events, destination: jobs, arguments: {tier: 2, code: "2"}}]`).converge()
		testbroker.Publish(t, s.channel(), "events", "",
			amqp.Publishing{Headers: amqp.Table{"tier": 2, "code": "2"}}, amqp.Publishing{Headers: amqp.Table{"tier": "2", "code": 2}})
		s.wantReady("jobs", 1)
	})
}

func TestBindingsDifferByTheirArguments(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		const ends = "exchanges: [{name: e, type: headers}]\nqueues: [{name: q}]\n"
		three := s.holding(ends + `bindings:
- {sourceExchange: e, destination: q}
- {sourceExchange: e, destination: q, arguments: {kind: a}}
- {sourceExchange: e, destination: q, arguments: {kind: b}}`)
		three.converge()
		s.wantChanges(three.converge())
		if bindings := strings.Count(string(s.api(http.MethodGet, "", "bindings", "e", "e", "q", "q")), `"source"`); bindings != 3 {
			t.Fatalf("the broker has %d bindings", bindings)
		}
		// These two are distinct to the broker and alike in JSON.
		must(t, s.channel().QueueBind("q", "", "e", false, amqp.Table{"n": int32(1)}))
		must(t, s.channel().QueueBind("q", "", "e", false, amqp.Table{"n": int16(1)}))
		s.wantChanges(three.with(pruning).converge(), "delete binding e -> q {n: 1}")
	})
}

func TestTheDefaultVHost(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		name := s.vhost
		s.vhost = "/"
		s = s.holding(fmt.Sprintf("exchanges: [{name: %[1]s}]\nqueues: [{name: %[1]s, bindings: [%[1]s]}]", name))
		if made := changes(s.converge()); len(made) != 3 {
			t.Fatalf("got %q", made)
		}
		if gone := changes(s.with(consenting).run(reconcile.Destroy, nil)); len(gone) != 3 {
			t.Fatalf("got %q, and the vhost must stay", gone)
		}
	})
}

func TestAFewBindingsAmongTwentyThousand(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var others strings.Builder
	others.WriteString("queues:\n")
	for queue := range 200 {
		fmt.Fprintf(&others, "- {name: other%d, bindings: [{exchange: amq.direct, routingKeys: [k0", queue)
		for key := 1; key < 100; key++ {
			fmt.Fprintf(&others, ", k%d", key)
		}
		others.WriteString("]}]}\n")
	}
	s.holding(others.String()).run(reconcile.Apply, nil)
	var lists atomic.Int32
	s = s.behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/api/bindings/"+s.vhost {
			lists.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	for i, transport := range []reconcile.Transport{reconcile.TransportAMQP, reconcile.TransportHTTP} {
		s.Transport = transport
		result := s.holding(fmt.Sprintf("queues: [{name: mine%d, bindings: [{exchange: amq.direct, routingKeys: [a, b, c, d, e]}]}]", i)).run(reconcile.Apply, nil)
		if got := result.Summary(); got.Create != 6 || got.Undeclared != 20200+6*i || lists.Swap(0) != 2 {
			t.Fatalf("over %s: %+v, or the bindings were not listed just twice", transport, got)
		}
	}
}

func TestTheBrokersDefaultQueueTypeDecidesNothing(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t, testbroker.Options{Config: "default_queue_type = quorum", Plugins: []string{"rabbitmq_management"}})
	for _, transport := range []reconcile.Transport{reconcile.TransportAMQP, reconcile.TransportHTTP} {
		s := newSiteOn(t, b)
		s.Transport = transport
		s.holding("queues: [{name: typed, type: classic}, {name: untyped}]").converge()
		if queues := string(s.api(http.MethodGet, "", "queues")); strings.Count(queues, `"type":"classic"`) != 2 {
			t.Fatalf("over %s: %s", transport, queues)
		}
	}
}

// A real broker says "undefined" only for a vhost from before an upgrade, so the proxy puts the word in its answer.
func TestAnUndefinedDefaultQueueTypeIsUnset(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		s.holding("description: old").converge()
		var rewritten atomic.Bool
		s = s.behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			sent, err := httputil.DumpRequest(r, true)
			if err != nil || strings.Contains(string(sent), "undefined") {
				t.Errorf("sent back: %s %v", sent, err)
			}
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, r)
			body := strings.ReplaceAll(answer.Body.String(), `"default_queue_type":"classic"`, `"default_queue_type":"undefined"`)
			rewritten.CompareAndSwap(false, strings.Contains(body, `"default_queue_type":"undefined"`))
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(answer.Code)
			fmt.Fprint(w, body)
		})
		s.holding("description: old").run(reconcile.Drift, nil)
		s.wantChanges(s.holding("description: new").converge(), "update vhost "+s.vhost)
		if !rewritten.Load() {
			t.Fatal("no answer held a default queue type")
		}
	})
}
