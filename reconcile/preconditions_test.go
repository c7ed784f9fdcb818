package reconcile_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

func TestAProtectedVHostIsNotEmptied(t *testing.T) {
	t.Parallel()
	b := testbroker.Shared(t)
	if strings.HasPrefix(b.Version, "3.") { // which cannot protect one
		b = testbroker.Start(t, testbroker.Options{Version: "4.2.5"})
	}
	s := newSiteOn(t, b).holding("queues: [{name: jobs}]").with(consenting)
	s.converge()
	s.fill("jobs", 3)
	s.api(http.MethodPost, "", "vhosts", "deletion", "protection")
	defer s.api(http.MethodDelete, "", "vhosts", "deletion", "protection")

	s.failing(reconcile.Destroy, "blocked", "protected from deletion")
	s.YAML = fmt.Appendf(nil, "decommission: {virtualHosts: [{name: %s, delete: true}]}", s.vhost)
	s.blocked("protected from deletion")
	s.wantReady("jobs", 3)
}

func TestTheLimitOnQueuesBlocksBeforeTheFirstIsMade(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.holding("queues: [{name: a}]").converge()
	s.api(http.MethodPut, `{"value": 3}`, "vhost-limits", "max-queues")
	const four = "queues: [{name: a}, {name: b}, {name: c}, {name: d}]"
	s.holding(four).blocked("queue number 4, and the vhost's max-queues is 3")
	if err := reconcile.Ensure(t.Context(), s.holding("queues: [{name: b}, {name: c}, {name: d}]").Options); !strings.Contains(fmt.Sprint(err), "queue number 4") {
		t.Errorf("Ensure, which does not name queue a, gave %v", err)
	}
	s.holding(four + "\nlimits: {maxQueues: 4}").converge()
	s.holding("queues: [{name: a}]").with(pruning).converge() // with no room for the lock
}

func TestAMissingRightBlocksApplyAndNotPlan(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding("queues: [{name: b.jobs, arguments: {x-dead-letter-exchange: dlx}}]")
	s.api(http.MethodPut, "{}", "vhosts")
	s.Connection = s.broker.User(t, s.vhost, testbroker.Access{Tags: "administrator", Configure: `^b\.`, Write: "^(?!dlx)", Read: `^b\.`})
	s.run(reconcile.Plan, nil)
	s.blocked("needs the write permission on dlx")
}

// decoding is nginx with a path in proxy_pass: it decodes the path, and merges slashes.
func decoding(w http.ResponseWriter, r *http.Request, next http.Handler) {
	r.URL = &url.URL{Path: strings.ReplaceAll(strings.ReplaceAll(r.URL.Path, "//", "/"), "//", "/"), RawQuery: r.URL.RawQuery}
	next.ServeHTTP(w, r)
}

func TestAProxyThatDecodesSlashesIsNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.holding("queues: [{name: jobs}, {name: jobs/contents}]").converge()
	s.fill("jobs", 3)
	proxied := s.behind(decoding)

	inRoot := proxied
	inRoot.vhost = "/"
	inRoot.holding("queues: [{name: jobs}]").failing(reconcile.Apply, "a proxy", "%2F")
	inRoot.holding("queues: [{name: jobs}]").with(impatient).failing(reconcile.Wait, "a proxy")

	// Decoded, this deletion would be a purge of the other queue.
	proxied.holding("queues: [{name: jobs}]").with(pruning).with(consenting).failing(reconcile.Apply, "a proxy")
	s.wantReady("jobs", 3)
	proxied.holding("queues: [{name: jobs}, {name: plain}]").converge()
}

func TestAnAnswerAboutAnotherVHostIsRefused(t *testing.T) {
	t.Parallel()
	s, other := newSite(t).holding("queues: [{name: jobs}]"), newSite(t).holding("queues: [{name: jobs}]")
	other.converge()
	s.behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.URL.Path = strings.Replace(r.URL.Path, s.vhost, other.vhost, 1)
		next.ServeHTTP(w, r)
	}).failing(reconcile.Apply, "about", other.vhost, "a proxy")
}

func TestAFlagThatAnImportLeftOutIsFalse(t *testing.T) {
	t.Parallel()
	s := newSiteOn(t, testbroker.Start(t, testbroker.Options{Version: "3.13.7", Plugins: []string{"rabbitmq_management"}}))
	s.api(http.MethodPut, "{}", "vhosts")
	s.api(http.MethodPost, `{"exchanges": [{"name": "events", "type": "topic", "durable": true}], "queues": [{"name": "jobs", "durable": true}]}`, "definitions")
	if !strings.Contains(string(s.api(http.MethodGet, "", "exchanges", "events")), `"undefined"`) {
		t.Fatal("the broker shows no undefined flag")
	}
	s = s.holding("exchanges: [{name: events}]\nqueues: [{name: jobs}]")
	s.run(reconcile.Drift, nil)
	s.run(reconcile.Wait, nil)
}
