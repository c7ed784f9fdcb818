package reconcile_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func TestAMonitoringUserCanPlanAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.holding("queues: [{name: jobs}]").converge()
	s.fill("jobs", 2)
	s.Connection = s.broker.User(t, s.vhost, testbroker.Access{Tags: "monitoring", Configure: "^$", Write: "^$", Read: "^$"})
	s = s.behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet {
			t.Errorf("wrote: %s %s", r.Method, r.URL)
		}
		next.ServeHTTP(w, r)
	})
	s.holding("queues: [{name: jobs}]").run(reconcile.Drift, nil)
	if load := s.holding("queues: []").with(pruning).run(reconcile.Plan, reconcile.ErrBlocked).Plans[0].Changes[0].Load; load.Messages != 2 {
		t.Fatalf("got %v", load)
	}
	s.vhost = s.broker.VHost(t)
	s.holding("queues: [{name: jobs}]").failing(reconcile.Plan, "may not read", `"^$"`)
}

func TestAUserOfOneVHostCanApplyAndDestroyIt(t *testing.T) {
	overBoth(t, func(t *testing.T, s site) {
		s.api(http.MethodPut, "{}", "vhosts")
		s.Connection = s.broker.User(t, s.vhost, testbroker.Access{Tags: "management", Configure: ".*", Write: ".*", Read: ".*"})
		s.holding("queues: [{name: jobs}]\n---\n- name: ${VHOST}-new").failing(reconcile.Apply, "administrator", "nothing was changed")
		s = s.holding("queues: [{name: jobs, retry: [1s]}]")
		s.converge()
		s.with(consenting).run(reconcile.Destroy, nil)
		if left := s.names("queues"); len(left) > 0 {
			t.Fatalf("left: %q", left)
		}
	})
}

func TestAMissingPermissionChangesNothing(t *testing.T) {
	for tags, access := range map[string]testbroker.Access{
		"administrator": {Configure: "^events$", Write: ".*", Read: ".*"},
		"management":    {Configure: "^$", Write: ".*", Read: ".*"},
	} {
		t.Run(tags, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).holding(manyQueues(enoughForAMQP))
			s.api(http.MethodPut, "{}", "vhosts")
			access.Tags = tags
			s.Connection = s.broker.User(t, s.vhost, access)
			s.failing(reconcile.Apply, "permission", s.Connection.Username)
			if made := append(s.names("exchanges"), s.names("queues")...); len(made) > 0 {
				t.Fatalf("made: %q", made)
			}
		})
	}
}

func TestAnAdministratorWithNoEntryInTheVHostIsTold(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding("queues: [{name: jobs}]")
	s.api(http.MethodPut, "{}", "vhosts")
	s.api(http.MethodDelete, "", "permissions", testbroker.Username)
	s.Timeout = time.Second
	s.failing(reconcile.Apply, "needs the configure permission on jobs", "nothing was changed")
}

func TestAWrongAddressOrLoginIsNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding("queues: [{name: jobs}]")
	s.Timeout = 200 * time.Millisecond
	at := func(address string) site {
		return s.with(func(o *reconcile.Options) { o.Connection.ManagementURL = address })
	}
	answering := func(status int) site {
		return s.behind(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Location", "/login")
			w.WriteHeader(status)
			fmt.Fprint(w, "<html><body>Sign in</body></html>")
		})
	}
	closed := testbroker.StartProxy(t, s.broker.ManagementPort)
	closed.Refuse()
	for want, wrong := range map[string]site{
		"check USERNAME and PASSWORD": s.with(func(o *reconcile.Options) { o.Connection.Password = "not-this-one" }),
		"check the path":              at(s.broker.ManagementURL() + "/api/v2"),
		"the management port":         at("http://" + s.broker.AMQPAddress()),
		"gave HTTP response":          at(strings.Replace(s.broker.ManagementURL(), "http", "https", 1)),
		"no answer from":              at("http://" + closed.Address()),
		"200 OK, from something":      answering(http.StatusOK),
		"302 Found, from something":   answering(http.StatusFound),
		"404 Not Found, from some":    answering(http.StatusNotFound),
		"502 Bad Gateway":             answering(http.StatusBadGateway),
	} {
		wrong.failing(reconcile.Apply, want)
	}
}

func TestAPathPrefixAndPassingFaults(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	s := newSite(t).holding(manyQueues(5)).behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if n := calls.Add(1); n < 12 || n%3 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		http.StripPrefix("/rabbit", next).ServeHTTP(w, r)
	})
	s.Connection.ManagementURL += "/rabbit/api/"
	s.converge()
}

func TestApplyFallsBackOnHTTPAndSaysSo(t *testing.T) {
	t.Parallel()
	other := testbroker.Start(t, testbroker.Options{TLS: true, Plugins: []string{"rabbitmq_management"}})
	silent := testbroker.StartProxy(t, other.AMQPPort)
	silent.Stall()
	cluster := string(testbroker.Shared(t).API(t, http.MethodGet, "cluster-name", ""))
	other.API(t, http.MethodPut, "cluster-name", cluster) // so that only the proof tells the two apart
	for cause, address := range map[string]string{"another broker": other.AMQPAddress(), "deadline exceeded": silent.Address()} {
		s := newSite(t).holding(manyQueues(enoughForAMQP))
		other.API(t, http.MethodPut, testbroker.Path("vhosts", s.vhost), "{}")
		var log bytes.Buffer
		s.Connection.Hosts, s.Logger = []string{address}, slog.New(slog.NewTextHandler(&log, nil))
		s.converge()
		if said := log.String(); !strings.Contains(said, "writing over HTTP") || !strings.Contains(said, cause) && !strings.Contains(said, "deadline exceeded") {
			t.Errorf("the log has %s", said)
		}
		if s.broker = other; len(s.names("queues")) > 0 {
			t.Error("the other broker was written to")
		}
	}

	t.Run("TLS and a client certificate on both ports", func(t *testing.T) {
		s := newSiteOn(t, other).holding(manyQueues(3))
		s.Connection, s.Transport = other.TLSConfig(s.vhost), reconcile.TransportAMQP
		s.converge()
		s.with(func(o *reconcile.Options) { o.Connection.TLSCAFile = "" }).failing(reconcile.Plan, "unknown authority")
		s.with(func(o *reconcile.Options) {
			o.Connection.TLSCertFile, o.Connection.TLSKeyFile, o.Timeout = "", "", time.Second
		}).failing(reconcile.Plan, "certificate")
	})
}

func TestApplySurvivesACutAMQPConnection(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding(manyQueues(100))
	proxy := testbroker.StartProxy(t, s.broker.AMQPPort)
	s.Connection.Hosts, s.Transport = []string{proxy.Address()}, reconcile.TransportAMQP
	var written atomic.Int32
	s.Logger = slog.New(slog.NewTextHandler(writerFunc(func(line []byte) {
		if bytes.Contains(line, []byte("written")) && written.Add(1) == 20 {
			proxy.Cut()
		}
	}), &slog.HandlerOptions{Level: slog.LevelDebug}))
	s.converge()
	if written.Load() != 202 {
		t.Fatalf("%d writes were confirmed", written.Load())
	}
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

func TestADistrustedFileGetsNoCredentials(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	stranger := s.behind(func(http.ResponseWriter, *http.Request, http.Handler) { t.Error("the file's address was called") }).Connection.ManagementURL
	s.DistrustFile, s.Variables = true, func(string) string { return "from-the-environment" }
	s = s.holding("queues: []\n---\nbroker: {managementUrl: " + stranger + ", password: '${TOKEN}'}")
	s.run(reconcile.Plan, nil)
	for _, connection := range []rmq.Config{{Password: testbroker.Password, IgnoreEnvironment: true}, {IgnoreEnvironment: true}} {
		s.Connection = connection
		s.run(reconcile.Plan, reconcile.ErrInvalid)
	}
}
