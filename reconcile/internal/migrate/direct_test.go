package migrate_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// asApp gives a site whose clients log in as a user of their own, who may do anything.
func (s site) asApp() site {
	s.Connection = s.broker.User(s.t, s.vhost, testbroker.Access{Configure: ".*", Write: ".*", Read: ".*"})
	return s
}

func (s site) pausing() site {
	s.PauseClients = true
	return s
}

func (s site) dial() (*amqp.Connection, error) {
	endpoint, err := s.Connection.Resolve(rmq.Config{})
	if err != nil {
		return nil, err
	}
	return endpoint.Dial(context.Background())
}

func (s site) limit(user, name string, value int) {
	s.broker.API(s.t, http.MethodPut, testbroker.Path("user-limits", user, name), fmt.Sprintf(`{"value":%d}`, value))
}

func (s site) limits(user string) string {
	return string(s.broker.API(s.t, http.MethodGet, testbroker.Path("user-limits", user), ""))
}

// subscriber is the runtime on one queue.
type subscriber struct {
	mutex   sync.Mutex
	handled []string
}

func (s site) subscribe(queue string) *subscriber {
	s.Connection.Logger = s.Logger
	client, err := rmq.ConnectWith(s.t.Context(), s.Connection)
	must(s.t, err)
	s.t.Cleanup(func() { _ = client.Close(context.Background()) })
	sub := &subscriber{}
	go func() {
		err := client.Subscribe(s.t.Context(), rmq.Subscription{Queue: queue}, func(_ context.Context, d rmq.Delivery) error {
			sub.mutex.Lock()
			defer sub.mutex.Unlock()
			sub.handled = append(sub.handled, string(d.Body))
			return nil
		})
		if s.t.Context().Err() == nil {
			s.t.Error("the subscription ended:", err)
		}
	}()
	return sub
}

func (sub *subscriber) wantAllOf(tr *traffic) {
	tr.t.Helper()
	tr.stop()
	testbroker.Eventually(tr.t, "every confirmed message is handled", func() bool {
		sub.mutex.Lock()
		defer sub.mutex.Unlock()
		return len(tr.confirmed) > 0 && tr.tally(sub.handled).lost == 0
	})
}

func fleet(count int, keys string) string {
	lines := []string{"exchanges: [{name: in, type: direct}]", "queues:"}
	for i := range count {
		lines = append(lines, fmt.Sprintf("- {name: q%d, bindings: [in], %s}", i, keys))
	}
	return strings.Join(lines, "\n")
}

func TestRarePublishersOnTheDefaultExchange(t *testing.T) {
	t.Parallel()
	const queues = 40
	old := newSite(t, fleet(queues, "type: classic"))
	app := old.asApp()
	old.limit(app.Connection.Username, "max-connections", 77)
	var all []*traffic
	for i := range queues {
		all = append(all, app.traffic("", fmt.Sprint("q", i)).start(1, time.Second+time.Duration(i)*50*time.Millisecond))
	}
	all[0].awaitMore()
	changed := old.holding(fleet(queues, "type: quorum"))
	changed.onStep(func(step string) { t.Errorf("a blocked plan took the step %s", step) }).
		run(reconcile.Apply, reconcile.ErrBlocked, "PAUSE_CLIENTS=true", "directPublishers: false")

	pauses := 0
	changed = changed.pausing().onStep(func(step string) {
		if step == "lock the users out" {
			pauses++
		}
	})
	changed.run(reconcile.Plan, nil, "Name:"+app.Connection.Username)
	if changed.converge(); pauses != 1 {
		t.Errorf("the clients were paused %d times", pauses)
	}
	if limits := old.limits(app.Connection.Username); !strings.Contains(limits, `"max-connections":77`) {
		t.Errorf("the user's limit was 77, and is now %s", limits)
	}
	for _, tr := range all {
		tr.stopped.Store(true)
	}
	for _, tr := range all {
		tr.wantOnce(tr.key)
	}
}

func pausesASingleActiveConsumer(t *testing.T, b *testbroker.Broker) {
	const single = "deadLetter: {}, arguments: {x-single-active-consumer: true}, type: "
	old := newSiteOn(t, b, jobs(single+"classic"))
	app := old.asApp()
	sub, tr := app.subscribe("jobs"), app.traffic("", "jobs").start(1, 5*time.Millisecond)
	tr.awaitMore()
	changed := old.holding(jobs(single + "quorum"))
	changed.untouched().run(reconcile.Apply, reconcile.ErrBlocked, "default exchange")
	changed.pausing().converge()
	sub.wantAllOf(tr)
}

func TestEvidenceOnTheDefaultExchange(t *testing.T) {
	t.Parallel()
	want := func(s site, assurance topology.Assurance) {
		s.t.Helper()
		s.run(reconcile.Apply, nil, "DefaultExchange:"+string(assurance))
	}
	t.Run("nobody else may write", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, jobs("ttl: 1h"))
		s.broker.User(t, s.vhost, testbroker.Access{Write: "^in$", Read: ".*"})
		s = s.holding(jobs("ttl: 2h"))
		s.run(reconcile.Plan, nil, string(topology.NoWriter))
		s.converge()
	})
	t.Run("publishers use a named exchange, and a replay spoils nothing", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, jobs("ttl: 1h, deadLetter: {}"))
		tr := s.asApp().traffic("in", "k").fill(1)
		s.reject()
		s.awaitReady("jobs.dlq", 1)
		s.replay(reconcile.Selection{}, "jobs.dlq")
		tr.start(1, 10*time.Millisecond).awaitMore()
		want(s.holding(jobs("ttl: 2h, deadLetter: {}")), topology.NeverUsed)
		tr.wantOnce("jobs")
	})
	t.Run("an unused queue beside one that is sent to", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, "queues: [{name: used}, {name: idle}]")
		s.asApp().traffic("", "used").start(1, 50*time.Millisecond).awaitMore()
		want(s.holding("queues: [{name: used}, {name: idle, type: quorum}]"), topology.NeverUsed)
	})
	t.Run("a publisher with sprmq's own user", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, jobs("ttl: 1h"))
		tr := s.traffic("", "jobs").fill(1).start(1, 500*time.Millisecond)
		s.holding(jobs("ttl: 2h")).pausing().untouched().run(reconcile.Apply, reconcile.ErrBlocked, "as sprmq does")
		tr.wantInOrder()
	})
	t.Run("a backlog that the statistics have not seen", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, jobs("ttl: 1h"))
		conn, err := s.asApp().dial()
		must(t, err)
		channel, err := conn.Channel()
		must(t, err)
		must(t, channel.Confirm(false))
		testbroker.Publish(t, channel, "", "jobs", numbered(0, 0))
		must(t, conn.Close())
		s.holding(jobs("ttl: 2h")).run(reconcile.Apply, reconcile.ErrBlocked, "default exchange", "directPublishers: false")
		s.wantNoHelpers()
		want(s.holding(routed("ttl: 2h")), topology.FileSaysSo)
		s.awaitReady("jobs", 1)
	})
}

func TestPauseResumesAfterEveryStep(t *testing.T) {
	t.Parallel()
	// One pause runs at a time on a broker, and every run ends those that were abandoned.
	b := testbroker.Start(t, testbroker.Options{Plugins: []string{"rabbitmq_management"}})
	old := newSiteOn(t, b, jobs("ttl: 1h"))
	app := old.asApp()
	tr := app.traffic("", "jobs").fill(40).start(1, 20*time.Millisecond)
	ttl := 1
	for _, mark := range []string{"record the pause", "lock the users out", "close the users' connections", "prove queue", "delete queue jobs", "let the users in"} {
		ttl++
		changed := old.holding(jobs(fmt.Sprintf("ttl: %dh", ttl))).pausing()
		changed.killAt(mark)
		if mark == "delete queue jobs" {
			changed.run(reconcile.Plan, nil, "has locked out "+app.Connection.Username)
		}
		// Any run lets them in first: this one is about another vhost.
		newSiteOn(t, b, "queues: [{name: other}]")
		if limits := old.limits(app.Connection.Username); limits != "[]" {
			t.Fatalf("after a kill at %q the user's limits are %s", mark, limits)
		}
		tr.awaitMore()
		changed.converge()
	}
	tr.wantAll("jobs")
}

// killAt applies in a process of its own, which kills itself at the first step that holds mark.
func (s site) killAt(mark string) {
	s.t.Helper()
	output, err := s.child(killVariable + "=" + mark).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.Exited() {
		s.t.Fatalf("the run was not killed at %q: %v\n%s", mark, err, output)
	}
}
