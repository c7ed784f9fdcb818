package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

func TestMain(m *testing.M) { testbroker.Main(m) }

// site is one test's vhost, and the options that reach it.
type site struct {
	t      *testing.T
	broker *testbroker.Broker
	vhost  string
	reconcile.Options
}

// newSite reserves a vhost on the shared broker. The first apply makes it.
func newSite(t *testing.T) site { return newSiteOn(t, testbroker.Shared(t)) }

func newSiteOn(t *testing.T, b *testbroker.Broker) site {
	vhost := b.VHostName(t)
	return site{t, b, vhost, reconcile.Options{Connection: b.Config(vhost), Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}}
}

// overBoth runs test in parallel over AMQP and over HTTP alone.
func overBoth(t *testing.T, test func(*testing.T, site)) {
	t.Parallel()
	for _, transport := range []reconcile.Transport{reconcile.TransportAMQP, reconcile.TransportHTTP} {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.Transport = transport
			test(t, s)
		})
	}
}

// holding gives the site a file whose one vhost has the keys in body. A line
// "---" ends those, and is followed by keys of the root. ${VHOST} is the vhost.
func (s site) holding(body string) site {
	body, root, _ := strings.Cut(body, "\n---\n")
	s.YAML = fmt.Appendf(nil, "variables: {VHOST: %q}\nvirtualHosts:\n- name: ${VHOST}\n  %s\n%s\n", s.vhost, strings.ReplaceAll(body, "\n", "\n  "), root)
	return s
}

// with returns the site with other options.
func (s site) with(change func(*reconcile.Options)) site {
	change(&s.Options)
	return s
}

// withoutAMQP gives the site an AMQP address that answers, but not in AMQP.
func (s site) withoutAMQP() site {
	s.Connection.Hosts = []string{strings.TrimPrefix(s.broker.ManagementURL(), "http://")}
	return s
}

func pruning(o *reconcile.Options) { o.Prune = true }

func consenting(o *reconcile.Options) {
	o.AllowDestructive, o.Approve = true, func(*reconcile.Result) bool { return true }
}

type verb func(context.Context, reconcile.Options) (*reconcile.Result, error)

// run fails the test unless the verb's error is want.
func (s site) run(do verb, want error) *reconcile.Result {
	s.t.Helper()
	result, err := do(s.t.Context(), s.Options)
	if !errors.Is(err, want) {
		s.t.Fatalf("got error %v, want %v\ndiagnostics: %v\nchanges: %q", err, want, result.Diagnostics, changes(result))
	}
	return result
}

// failing fails the test unless the verb's error holds every one of words.
func (s site) failing(do verb, words ...string) *reconcile.Result {
	s.t.Helper()
	result, err := do(s.t.Context(), s.Options)
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			s.t.Fatalf("got error %v, want one with %q", err, word)
		}
	}
	return result
}

// converge applies, and checks that the next plan is empty.
func (s site) converge() *reconcile.Result {
	s.t.Helper()
	result := s.run(reconcile.Apply, nil)
	s.wantChanges(s.run(reconcile.Plan, nil))
	return result
}

// changes gives each change as "create queue jobs".
func changes(result *reconcile.Result) (lines []string) {
	for _, plan := range result.Plans {
		for _, change := range plan.Changes {
			lines = append(lines, fmt.Sprintf("%s %s", change.Action, change.Target))
		}
	}
	return lines
}

func (s site) wantChanges(result *reconcile.Result, want ...string) {
	s.t.Helper()
	if got := changes(result); !slices.Equal(got, want) {
		s.t.Fatalf("got changes %q, want %q", got, want)
	}
}

func (s site) channel() *amqp.Channel { return s.broker.Channel(s.t, s.vhost) }

// fill puts count messages in queue.
func (s site) fill(queue string, count int) {
	s.t.Helper()
	testbroker.Publish(s.t, s.channel(), "", queue, make([]amqp.Publishing, count)...)
}

func (s site) wantReady(queue string, want int) {
	s.t.Helper()
	if got := testbroker.Ready(s.t, s.channel(), queue); got != want {
		s.t.Fatalf("queue %s holds %d messages, want %d", queue, got, want)
	}
}

// api makes a management call by hand, with the vhost as the second segment of the path.
func (s site) api(method, body, collection string, rest ...string) []byte {
	s.t.Helper()
	return s.broker.API(s.t, method, testbroker.Path(append([]string{collection, s.vhost}, rest...)...), body)
}

// names lists the vhost's queues or exchanges, without the broker's own.
func (s site) names(collection string) (names []string) {
	s.t.Helper()
	for _, row := range testbroker.Get[[]struct{ Name string }](s.t, s.broker, testbroker.Path(collection, s.vhost)+"?disable_stats=true") {
		if row.Name != "" && !strings.HasPrefix(row.Name, "amq.") {
			names = append(names, row.Name)
		}
	}
	slices.Sort(names)
	return names
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
