package migrate_test

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

// afterEveryStep runs trial once without an interruption, to count the steps, and then once for each of them.
// The trials mostly wait, so they all run at once, whatever -parallel says.
func afterEveryStep(t *testing.T, trial func(t *testing.T, n int, stop func(step string) bool)) {
	var steps []string
	trial(t, 0, func(step string) bool {
		if !strings.HasPrefix(step, "move") { // how many passes it takes varies
			steps = append(steps, step)
		}
		return false
	})
	if len(steps) < 15 {
		t.Fatalf("too few steps were logged: %q", steps)
	}
	var trials sync.WaitGroup
	for n := range steps {
		trials.Go(func() {
			t.Run(fmt.Sprint(n+1), func(t *testing.T) {
				seen := 0
				trial(t, n, func(step string) bool {
					if !strings.HasPrefix(step, "move") {
						seen++
					}
					return seen > n
				})
				if seen <= n {
					t.Errorf("the run ended after %d steps", seen)
				}
			})
		})
	}
	trials.Wait()
}

// wantReported checks that drift and plan tell of an unfinished migration, and would not touch its bindings.
func (s site) wantReported() {
	s.t.Helper()
	if len(s.helpers()) == 0 {
		return
	}
	s.Prune = true
	if plan := s.run(reconcile.Drift, reconcile.ErrDrift, "Unfinished:true").Plans[0]; len(plan.Changes) != 1 {
		s.t.Fatalf("want one change, got %+v", plan.Changes)
	}
}

func TestQueueResumesAfterEveryStep(t *testing.T) {
	t.Parallel()
	afterEveryStep(t, func(t *testing.T, n int, stop func(string) bool) {
		old := newSite(t, routed("ttl: 1h"))
		tr := old.traffic("in", "k").fill(40).start(1, 100*time.Millisecond)
		changed := old.holding(routed("ttl: 2h"))
		changed.interrupt(stop)
		next := []site{changed, old}[n%2] // the file may have changed back
		next.wantReported()
		next.converge()
		if result := tr.wantAll("jobs"); result.doubled > 2 || result.late > 5 {
			t.Errorf("more than a window's worth was disturbed: %+v", result)
		}
	})
}

func TestExchangeResumesAfterEveryStep(t *testing.T) {
	t.Parallel()
	file := func(kind string) string {
		return "exchanges: [{name: in, type: " + kind + "}]\nqueues: [{name: a, bindings: [{exchange: in, routingKey: k}]}, {name: b, bindings: [{exchange: in, routingKey: k}]}]"
	}
	afterEveryStep(t, func(t *testing.T, n int, stop func(string) bool) {
		old := newSite(t, file("direct"))
		tr := old.traffic("in", "k").fill(1).start(1, 40*time.Millisecond)
		changed := old.holding(file("topic"))
		changed.interrupt(stop)
		next := []site{changed, old}[n%2]
		next.wantReported()
		next.converge()
		tr.wantOnce("a")
		tr.wantOnce("b")
	})
}

func TestOrderSurvivesAChangeOfMind(t *testing.T) {
	t.Parallel()
	for name, step := range map[string][]string{"while the backlog is on hold": {"move", "from jobs"}, "while it goes back": {"create binding", "return -> jobs"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old := newSite(t, routed("ttl: 1h"))
			tr := old.traffic("in", "k").fill(300)
			old.holding(routed("ttl: 2h")).interruptAt(step...)
			tr.fill(50)
			old.converge()
			if result := tr.wantAll("jobs"); result.late > 0 {
				t.Errorf("%+v", result)
			}
		})
	}
}

func TestKilledProcess(t *testing.T) {
	t.Parallel()
	s := newSite(t, routed("type: classic"))
	tr := s.traffic("in", "k").fill(6000).start(2, 10*time.Millisecond)
	s = s.holding(routed("type: quorum"))
	// Each run is killed as soon as it has begun to move messages one way.
	for _, filling := range []string{"hold", "jobs"} {
		child := s.child()
		output, err := child.StdoutPipe()
		must(t, err)
		must(t, child.Start())
		mark := map[string]string{"hold": "delete binding sprmq", "jobs": "create binding sprmq"}[filling]
		for lines := bufio.NewScanner(output); !holdsAll(lines.Text(), []string{mark, map[string]string{"hold": "gate -> jobs", "jobs": "return -> jobs"}[filling]}); {
			if !lines.Scan() {
				t.Fatalf("the run ended before it filled %s", filling)
			}
		}
		channel := s.channel()
		testbroker.Eventually(t, "messages move", func() bool {
			ready := testbroker.Ready(t, channel, "jobs")
			return filling == "hold" && ready < 5000 || filling == "jobs" && ready > 500
		})
		must(t, child.Process.Kill())
		_ = child.Wait()
		s.wantReported()
	}
	s.converge()
	tr.wantAll("jobs")
}

func TestRunsTakeTurns(t *testing.T) {
	t.Parallel()
	old := newSite(t, routed("ttl: 1h"))
	tr := old.traffic("in", "k").fill(200).start(1, 10*time.Millisecond)
	changed := old.holding(routed("ttl: 2h"))
	// This one may not migrate, and would prune the helpers and restore the bindings if it could.
	bystander := changed
	bystander.Migrate, bystander.Prune, bystander.AllowDestructive = false, true, true

	var others sync.WaitGroup
	var once sync.Once
	changed.onStep(func(step string) {
		if holdsAll(step, []string{"delete binding", "gate -> jobs"}) {
			once.Do(func() {
				for _, other := range []site{changed, bystander} {
					others.Go(func() {
						if result, err := reconcile.Apply(t.Context(), other.Options); err != nil || result.Drifted() {
							t.Errorf("a run that waited got %v, and found %+v", err, result.Summary())
						}
					})
				}
			})
		}
	}).converge()
	others.Wait()
	tr.wantOnce("jobs")
}

func TestSimultaneousRunsMigrateOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, routed("ttl: 1h"))
	tr := s.traffic("in", "k").fill(200)
	swaps := 0
	s = s.holding(routed("ttl: 2h")).onStep(func(step string) {
		if strings.HasPrefix(step, "delete queue jobs") {
			swaps++
		}
	})
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			if _, err := reconcile.Apply(t.Context(), s.Options); err != nil {
				t.Error(err)
			}
		})
	}
	if runs.Wait(); swaps != 1 {
		t.Errorf("the queue was replaced %d times", swaps)
	}
	s.converge()
	tr.wantInOrder()
}

func TestLosingTheLockStopsTheRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, routed("ttl: 1h"))
	tr := s.traffic("in", "k").fill(200)
	s = s.holding(routed("ttl: 2h"))
	proxy := testbroker.StartProxy(t, s.broker.AMQPPort)
	cut := s.onStep(func(step string) {
		if holdsAll(step, []string{"move", "from jobs"}) {
			proxy.Cut()
		}
	})
	cut.Connection.Hosts = []string{proxy.Address()}
	if _, err := reconcile.Apply(t.Context(), cut.Options); err == nil || !holdsAll(err.Error(), []string{"lost the connection", "unfinished"}) {
		t.Fatalf("got %v", err)
	}
	s.run(reconcile.Plan, nil, "Unfinished:true", "Phase:swap")
	s.converge()
	tr.wantAll("jobs")
}

func TestOtherVerbsBesideAnUnfinishedMigration(t *testing.T) {
	t.Parallel()
	old := newSite(t, routed("ttl: 1h"))
	tr := old.traffic("in", "k").fill(30)
	changed := old.holding(routed("ttl: 2h"))
	changed.interruptAt("delete queue jobs")
	helpers := old.helpers()

	consenting := old
	consenting.AllowDestructive, consenting.Approve, consenting.Timeout = true, func(*reconcile.Result) bool { return true }, 300*time.Millisecond
	consenting.run(reconcile.Purge, reconcile.ErrBlocked, "its migration is unfinished")
	consenting.run(reconcile.Wait, reconcile.ErrDrift, "Unfinished:true")

	exported, _, err := reconcile.Export(t.Context(), old.Options)
	if text := string(exported); err != nil || !strings.Contains(text, "name: jobs") || !strings.Contains(text, "exchange: in") || strings.Contains(text, "sprmq.migration") {
		t.Fatalf("the export must show the queue and its binding, and no helper: %v\n%s", err, text)
	}

	forgetful := old.holding("exchanges: [{name: in}]")
	forgetful.Migrate = false
	forgetful.run(reconcile.Apply, nil, "left to a run that covers it")
	forgetful.Prune = true
	forgetful.run(reconcile.Apply, reconcile.ErrBlocked, "in use, with 30 messages")
	if left := old.helpers(); !slices.Equal(left, helpers) {
		t.Fatalf("the helpers were %q, and are %q", helpers, left)
	}

	// Going back replaces nothing, so it needs no switch. A new binding must not pass the gate.
	bound := old.holding(strings.Replace(routed("ttl: 1h"), "bindings: [", "bindings: [{exchange: in, routingKey: k}, ", 1))
	bound.Migrate = false
	tr.start(1, time.Millisecond)
	bound.converge()
	tr.wantOnce("jobs")

	changed.interruptAt("delete queue jobs")
	consenting.Timeout = 0
	consenting.run(reconcile.Destroy, nil)
	if _, err := old.broker.Call("GET", testbroker.Path("vhosts", old.vhost), ""); err == nil {
		t.Error("the helpers kept the vhost from being destroyed")
	}
}

// The names and the journal are what an interrupted run of this release leaves for every later one.
func TestStoredFormat(t *testing.T) {
	t.Parallel()
	s := newSite(t, "exchanges: [{name: in}]")
	const prefix = "sprmq.migration.v1.7b645a060d8c3d2f."
	put := func(body string, path ...string) {
		s.broker.API(t, "PUT", testbroker.Path(path[0], s.vhost, path[1]), body)
	}
	bind := func(key, from, kind, to string) {
		s.broker.API(t, "POST", testbroker.Path("bindings", s.vhost, "e", from, kind, to), `{"routing_key":"`+key+`"}`)
	}
	put(`{"type":"fanout","durable":true,"internal":true,"arguments":{"alternate-exchange":"`+prefix+`inflow","x-sprmq-name":"jobs",
		"x-sprmq-was":"{\"arguments\":{\"x-message-ttl\":3600000},\"autoDelete\":false,\"durable\":true,\"exclusive\":false,\"type\":\"classic\"}"}}`, "exchanges", prefix+"gate")
	for _, role := range []string{"hold", "inflow"} {
		put(`{"type":"fanout","durable":true}`, "exchanges", prefix+role)
		put(`{"durable":true}`, "queues", prefix+role)
		bind("", prefix+role, "q", prefix+role)
	}
	bind("#", "in", "e", prefix+"gate")
	tr := s.traffic(prefix+"hold", "k").fill(5)
	tr.exchange = "in"
	tr.fill(5)

	s.converge() // with a file that no longer knows the queue
	s.holding(routed("ttl: 1h")).run(reconcile.Drift, nil)
	tr.wantInOrder()

	put(`{"type":"fanout"}`, "exchanges", "sprmq.migration.v2.x")
	if _, err := reconcile.Apply(t.Context(), s.Options); err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("got %v", err)
	}
}
