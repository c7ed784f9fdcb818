package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// enoughForAMQP queues, with their bindings, make an apply choose AMQP by itself.
const enoughForAMQP = 70

func manyQueues(count int) string {
	var body strings.Builder
	body.WriteString("exchanges: [{name: events}]\nqueues:\n")
	for i := range count {
		fmt.Fprintf(&body, "- {name: q%03d, bindings: [events]}\n", i)
	}
	return body.String()
}

func TestTwentyAppliesAtOnce(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		s = s.holding(manyQueues(10) + "- {name: billing, type: quorum, retry: [1s]}")
		var runs sync.WaitGroup
		for range 20 {
			runs.Go(func() {
				if _, err := reconcile.Apply(t.Context(), s.Options); err != nil {
					t.Error(err)
				}
			})
		}
		runs.Wait()
		s.run(reconcile.Drift, nil)
	})
}

func TestEveryNameThatTheBrokerKeeps(t *testing.T) {
	names := []string{"a/b", "a b", "50%", "%2F", "a?b#c", "a+b", "é漢字🙂", "1.10", "on", " edge ", "${x}", `q"\`, "\x1b[31m", "~", "...", "a/../b", "contents", strings.Repeat("n", 255)}
	overBoth(t, func(t *testing.T, s site) {
		s.vhost += " /%é?"
		t.Cleanup(func() { s.api(http.MethodPut, "{}", "vhosts"); s.api(http.MethodDelete, "", "vhosts") })
		var exchanges, queues string
		for _, name := range names {
			quoted := "!!str " + strings.ReplaceAll(fmt.Sprintf("%q", name), "${", "$${")
			exchanges += fmt.Sprintf("- {name: %s}\n", quoted)
			queues += fmt.Sprintf("- {name: %[1]s, bindings: [{exchange: %[1]s}]}\n", quoted)
		}
		unbound := s.holding("exchanges:\n" + exchanges + "queues:\n" + exchanges)
		s = s.holding("exchanges:\n" + exchanges + "queues:\n" + queues)
		s.converge()
		if got := s.names("queues"); !slices.Equal(got, slices.Sorted(slices.Values(names))) {
			t.Fatalf("the broker has %q", got)
		}
		exported, _, err := reconcile.Export(t.Context(), s.Options)
		must(t, err)
		s.with(func(o *reconcile.Options) { o.YAML = exported }).run(reconcile.Drift, nil)

		s.fill("a/../b", 1)
		s.with(consenting).run(reconcile.Purge, nil)
		s.wantReady("a/../b", 0)
		if deleted := unbound.with(pruning).converge().Summary().Delete; deleted != len(names) {
			t.Fatalf("%d bindings were pruned", deleted)
		}
		s.holding("queues: []").with(pruning).with(consenting).converge()
		if left := append(s.names("queues"), s.names("exchanges")...); len(left) > 0 {
			t.Fatalf("left: %q", left)
		}
	})
}

func TestDotNamesGoOverAMQPOrAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding(`exchanges: [{name: ..}]
queues: [{name: ., bindings: [..]}, {name: contents, bindings: [{exchange: amq.direct, routingKey: ..}]}]`).with(consenting)
	s.Transport = reconcile.TransportHTTP
	httpOnly := s.withoutAMQP()
	httpOnly.failing(reconcile.Apply, "cannot address", "nothing was changed")
	s.converge()
	s.fill(".", 1)
	s.fill("contents", 1)
	onlyDot := func(o *reconcile.Options) { o.Queues = []string{"."} }
	httpOnly.with(onlyDot).failing(reconcile.Purge, "cannot address")
	s.with(onlyDot).run(reconcile.Purge, nil)
	s.wantReady(".", 0)
	s.holding("queues: [{name: contents}]").with(pruning).converge()
	s.wantReady("contents", 1)
}

func TestABindingThatWouldBreakTheBindingListIsBlocked(t *testing.T) {
	t.Parallel()
	newSite(t).holding("queues: [{name: q, bindings: [{exchange: amq.headers, routingKey: a~b, headers: {n: 1}}]}]").run(reconcile.Apply, reconcile.ErrBlocked)
}

func TestPruneSparesWhatIsNotOurs(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		s = s.holding("ignore: [team-b.*]\nexchanges: [{name: events}]")
		s.converge()
		channel := s.channel()
		for _, queue := range []struct {
			name                  string
			autoDelete, exclusive bool
		}{{"", false, true}, {"mine-alone", false, true}, {"temporary", true, false}, {"team-b.jobs", false, false}, {"stray", false, false}} {
			made, err := channel.QueueDeclare(queue.name, true, queue.autoDelete, queue.exclusive, false, nil)
			must(t, errors.Join(err, channel.QueueBind(made.Name, "k", "events", false, nil)))
		}
		s.wantChanges(s.with(pruning).with(consenting).converge(), "delete queue stray", "delete binding events -> stray (k)")
		s.run(reconcile.Drift, nil)
	})
}

func TestAStreamIsNeverProvablyEmpty(t *testing.T) {
	overBoth(t, func(_ *testing.T, s site) {
		s.holding("queues: [{name: log, type: stream}]").converge()
		s.holding("queues: []").with(pruning).run(reconcile.Apply, reconcile.ErrBlocked)
	})
}

func TestANewBindingComesBeforeTheOldOneGoes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.holding("queues: [{name: q, bindings: [{exchange: amq.topic, routingKey: old}]}]").converge()
	var mutex sync.Mutex
	var writes []string
	s.behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet {
			mutex.Lock()
			writes = append(writes, r.Method)
			mutex.Unlock()
		}
		next.ServeHTTP(w, r)
	}).holding("queues: [{name: q, bindings: [{exchange: amq.topic, routingKey: new}]}]").with(pruning).converge()
	if !slices.Equal(writes, []string{"POST", "DELETE"}) {
		t.Fatalf("got %q", writes)
	}
}

func TestExpectPlanHoldsApplyToTheReviewedPlan(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding("queues: [{name: jobs, ttl: 5s}]")
	s.ExpectPlan = s.run(reconcile.Plan, nil).Digest()
	s.holding("queues: [{name: jobs, ttl: 6s}]").run(reconcile.Apply, reconcile.ErrNotApproved)
	s.wantChanges(s.run(reconcile.Apply, nil), "create vhost "+s.vhost, "create queue jobs")
}

func TestQueuesNarrowsApplyToWhatTheyNeed(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding("exchanges: [{name: a}, {name: b}]\nqueues: [{name: one, deadLetter: true, bindings: [a]}, {name: two, bindings: [b]}]")
	s.Queues = []string{"one"}
	s.converge()
	if got := fmt.Sprint(s.names("queues"), s.names("exchanges")); got != "[one one.dlq] [a one.dlx]" {
		t.Fatalf("the broker has %s", got)
	}
	s.Queues = []string{"onee"}
	s.failing(reconcile.Apply, `did you mean "one"`)
}

func TestAFailedApplySaysWhatChangedAndASecondFinishes(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		s = s.holding(manyQueues(40))
		s.api(http.MethodPut, "{}", "vhosts")
		limited := s
		limited.Connection = s.broker.User(t, s.vhost, testbroker.Access{Tags: "management", Configure: "^(?!q020$)", Write: ".*", Read: ".*"})
		result := limited.failing(reconcile.Apply, "create queue q020", "permission")
		var done []string
		for _, change := range result.Plans[0].Changes {
			if change.Outcome == topology.Done {
				done = append(done, change.Target.Name)
			}
		}
		if have := append(s.names("exchanges"), s.names("queues")...); !slices.Equal(done, have) || result.Count(topology.NotDone) != 81-len(have) {
			t.Fatalf("said to be done: %q; on the broker: %q", done, have)
		}
		s.converge()
	})
}

func TestARefusalInsideABatchIsPinnedOnItsObject(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.api(http.MethodPut, "{}", "vhosts")
	s.Connection = s.broker.User(t, s.vhost, testbroker.Access{Tags: "management", Configure: "^(?!e100$)", Write: ".*", Read: ".*"})
	var exchanges strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&exchanges, "- name: e%03d\n", i)
	}
	s.holding("exchanges:\n"+exchanges.String()).failing(reconcile.Apply, "create exchange e100 ", "ACCESS_REFUSED")
}

func TestAStoppedApplySaysWhatChanged(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	s := newSite(t).holding(manyQueues(3))
	result, err := reconcile.Apply(ctx, s.behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost {
			stop()
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		next.ServeHTTP(w, r)
	}).Options)
	if !errors.Is(err, context.Canceled) || result.Count(topology.Done) != 5 || result.Count(topology.NotDone) != 3 {
		t.Fatalf("got %v, with %d done and %d not", err, result.Count(topology.Done), result.Count(topology.NotDone))
	}
	s.converge()
}

func TestAWriteThatDoesNotHoldIsNoSuccess(t *testing.T) {
	t.Parallel()
	newSite(t).holding("queues: [{name: jobs}]").behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/jobs") {
			w.WriteHeader(http.StatusCreated)
			return
		}
		next.ServeHTTP(w, r)
	}).failing(reconcile.Apply, "still needs 1 change", "queue jobs")
}

func TestRetryStepsReturnAMessageToItsQueueAlone(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		s.holding("queues: [{name: a, type: quorum, retry: [{name: fast, delay: 50ms}, 1h]}, {name: b, retry: [50ms]}]").converge()
		channel := s.channel()
		testbroker.Publish(t, channel, "a.retry", "a.retry.step1", amqp.Publishing{})
		testbroker.Eventually(t, "it is back", func() bool { return testbroker.Ready(t, channel, "a") == 1 })
		delivery, _, err := channel.Get("a", false)
		must(t, errors.Join(err, delivery.Reject(false)))
		testbroker.Eventually(t, "it is a dead letter", func() bool { return testbroker.Ready(t, channel, "a.dlq") == 1 })
		s.wantReady("a.retry.step2", 0)
		s.wantReady("b", 0)
	})
}

func TestEnsureAppliesAnEmbeddedFileOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ensure := func(body string) error {
		options := s.Options
		options.FS, options.Files = fstest.MapFS{"rabbitmq/topology.yaml": {Data: s.holding(body).YAML}}, []string{"rabbitmq"}
		return reconcile.Ensure(t.Context(), options)
	}
	must(t, ensure("queues: [{name: jobs}]"))
	s.wantReady("jobs", 0)
	if err := ensure("queues: [{name: jobs, type: quorum}]"); !errors.Is(err, reconcile.ErrBlocked) || !strings.Contains(err.Error(), "replace queue jobs") {
		t.Fatalf("got %v", err)
	}
	if err := ensure("queues: [{nme: jobs}]"); !errors.Is(err, reconcile.ErrInvalid) || !strings.Contains(err.Error(), "rabbitmq/topology.yaml:4:") {
		t.Fatalf("got %v", err)
	}
}
