package migrate_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

func TestMain(m *testing.M) {
	if file := os.Getenv(childVariable); file != "" {
		runAsChild(file)
		return
	}
	testbroker.Main(m)
}

// site is one test's vhost, and the options that reach it.
type site struct {
	t      *testing.T
	broker *testbroker.Broker
	vhost  string
	reconcile.Options
}

// newSite applies body in a vhost of its own on the shared broker.
func newSite(t *testing.T, body string) site { return newSiteOn(t, testbroker.Shared(t), body) }

func newSiteOn(t *testing.T, b *testbroker.Broker, body string) site {
	t.Helper()
	vhost := b.VHostName(t)
	s := site{t, b, vhost, reconcile.Options{Connection: b.Config(vhost), Migrate: true, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}}.holding(body)
	s.run(reconcile.Apply, nil)
	return s
}

// holding gives the site a file whose one vhost has the keys in body.
func (s site) holding(body string) site {
	s.YAML = fmt.Appendf(nil, "virtualHosts:\n- name: %s\n  %s\n", s.vhost, strings.ReplaceAll(body, "\n", "\n  "))
	return s
}

// jobs is a file in which exchange "in" feeds queue "jobs", which has the given keys.
func jobs(keys string) string {
	return "exchanges: [{name: in}]\nqueues: [{name: jobs, bindings: [{exchange: in, routingKey: '#'}], " + keys + "}]"
}

// routed is jobs with the file's word on the default exchange, which spares the run its wait for the statistics.
func routed(keys string) string { return jobs("directPublishers: false, " + keys) }

type verb func(context.Context, reconcile.Options) (*reconcile.Result, error)

// run fails the test unless the verb's error is want, and it or a blocker holds every one of words.
func (s site) run(do verb, want error, words ...string) *reconcile.Result {
	s.t.Helper()
	result, err := do(s.t.Context(), s.Options)
	lines := []string{fmt.Sprint(err, result.Diagnostics)}
	for _, plan := range result.Plans {
		for _, change := range plan.Changes {
			lines = append(lines, fmt.Sprintf("%s %s %s %v", change.Action, change.Target, change.Why, change.Blockers()))
			if migration := change.Migration; migration != nil {
				lines = append(lines, fmt.Sprintf("%+v", *migration))
			}
		}
		lines = append(lines, plan.Notes...)
	}
	told := strings.Join(lines, "\n")
	if !errors.Is(err, want) {
		s.t.Fatalf("want error %v, got %s", want, told)
	}
	for _, word := range words {
		if !strings.Contains(told, word) {
			s.t.Fatalf("want %q in %s", word, told)
		}
	}
	return result
}

// converge applies, and checks that the next plan is empty and that no helper is left.
func (s site) converge() {
	s.t.Helper()
	s.run(reconcile.Apply, nil)
	if plan := s.run(reconcile.Plan, nil).Plans[0]; len(plan.Changes) > 0 {
		s.t.Fatalf("the next plan is not empty: %+v", plan.Changes)
	}
	s.wantNoHelpers()
}

func (s site) helpers() (names []string) {
	s.t.Helper()
	for _, collection := range []string{"queues", "exchanges", "policies"} {
		for _, row := range testbroker.Get[[]struct{ Name string }](s.t, s.broker, testbroker.Path(collection, s.vhost)+"?disable_stats=true") {
			if strings.HasPrefix(row.Name, wire.MigrationPrefix) && row.Name != wire.MigrationLock {
				names = append(names, row.Name)
			}
		}
	}
	return names
}

func (s site) wantNoHelpers() {
	s.t.Helper()
	if left := s.helpers(); len(left) > 0 {
		s.t.Fatalf("helpers are left: %q", left)
	}
}

func (s site) channel() *amqp.Channel { return s.broker.Channel(s.t, s.vhost) }

func (s site) ready(queue string) int { return testbroker.Ready(s.t, s.channel(), queue) }

// take removes all that is in queue.
func (s site) take(queue string) []amqp.Delivery {
	s.t.Helper()
	channel := s.channel()
	messages := make([]amqp.Delivery, testbroker.Ready(s.t, channel, queue))
	deliveries, err := channel.Consume(queue, "", true, false, false, false, nil)
	must(s.t, err)
	for i := range messages {
		messages[i] = <-deliveries
	}
	must(s.t, channel.Close())
	return messages
}

func (s site) takeBodies(queue string) (bodies []string) {
	s.t.Helper()
	for _, message := range s.take(queue) {
		bodies = append(bodies, string(message.Body))
	}
	return bodies
}

func (s site) client() *rmq.Client {
	s.t.Helper()
	config := s.broker.Config(s.vhost)
	config.Logger = s.Logger
	client, err := rmq.ConnectWith(s.t.Context(), config)
	must(s.t, err)
	s.t.Cleanup(func() { _ = client.Close(context.Background()) })
	return client
}

// stepper is a log handler that hears of each step of a migration, as soon as it is done.
type stepper struct {
	slog.Handler
	mutex *sync.Mutex
	heard func(step string)
}

func (stepper) Enabled(context.Context, slog.Level) bool { return true }
func (h stepper) WithAttrs([]slog.Attr) slog.Handler     { return h }

func (h stepper) Handle(_ context.Context, record slog.Record) error {
	if record.Message == "migration step" {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		record.Attrs(func(attr slog.Attr) bool {
			h.heard(attr.Value.String())
			return false
		})
	}
	return nil
}

func (s site) onStep(heard func(step string)) site {
	s.Logger = slog.New(stepper{slog.DiscardHandler, &sync.Mutex{}, heard})
	return s
}

// interrupt applies through a proxy, which it cuts at the first step that stop
// accepts, so that nothing more gets through. It reports whether there was one.
func (s site) interrupt(stop func(step string) bool) (interrupted bool) {
	s.t.Helper()
	proxy := testbroker.StartProxy(s.t, s.broker.AMQPPort)
	defer proxy.Close()
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	s = s.onStep(func(step string) {
		if !interrupted && stop(step) {
			interrupted = true
			proxy.Refuse()
			cancel()
		}
	})
	s.Connection.Hosts = []string{proxy.Address()}
	if _, err := reconcile.Apply(ctx, s.Options); err != nil && !interrupted {
		s.t.Fatal(err)
	}
	return interrupted
}

// interruptAt stops after the first step that holds every one of words.
func (s site) interruptAt(words ...string) {
	s.t.Helper()
	if !s.interrupt(func(step string) bool { return holdsAll(step, words) }) {
		s.t.Fatalf("no step had %q", words)
	}
}

func holdsAll(text string, words []string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
