package reconcile_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

const awaited = `exchanges: [{name: orders}]
queues: [{name: billing, bindings: [{exchange: orders, routingKey: placed}]}]`

// onlooker is the site as a user with no right to configure, write or read messages.
func onlooker(s site) site {
	s.api(http.MethodPut, "{}", "vhosts")
	s.Connection = s.broker.User(s.t, s.vhost, testbroker.Access{Tags: "management", Configure: "^$", Write: "^$", Read: "^$"})
	return s
}

func impatient(o *reconcile.Options) { o.Timeout = 300 * time.Millisecond }

type logLines chan string

func (lines logLines) Write(line []byte) (int, error) {
	select {
	case lines <- string(line):
	default:
	}
	return len(line), nil
}

// startWaiting returns once Wait has logged that it waits for what, and then gives Wait's error.
func startWaiting(ctx context.Context, s site, what string) <-chan error {
	s.t.Helper()
	lines, ended := make(logLines, 100), make(chan error, 1)
	s.Logger, s.Timeout = slog.New(slog.NewTextHandler(lines, nil)), time.Minute
	go func() {
		_, err := reconcile.Wait(ctx, s.Options)
		ended <- err
	}()
	for {
		select {
		case line := <-lines:
			if strings.Contains(line, what) {
				return ended
			}
		case err := <-ended:
			s.t.Fatalf("Wait ended with %v, and never said that it waited for %q", err, what)
		}
	}
}

func TestWaitEndsOnceTheTopologyIsThere(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding(awaited + "\npolicies: [{name: cap, pattern: billing, definition: {max-length: 5}}]")
	ended := startWaiting(t.Context(), onlooker(s), "3 objects missing")
	s.converge()
	must(t, <-ended)
}

func TestWaitTimesOutWithWhatIsMissing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.holding("exchanges: [{name: orders}]\nqueues: [{name: stray}, {name: jobs}]").converge()
	waiter := onlooker(s).with(impatient)
	waiter.holding("queues: [{name: jobs}]").run(reconcile.Wait, nil) // what is undeclared holds nobody up
	s.wantChanges(waiter.holding("queues: [{name: billing}, {name: jobs, type: quorum}]").run(reconcile.Wait, reconcile.ErrDrift),
		"create queue billing", "replace queue jobs")
}

func TestWaitWritesNothingEvenWhereItMay(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding(awaited).with(impatient)
	s.run(reconcile.Wait, reconcile.ErrDrift)
	if _, err := s.broker.Call(http.MethodGet, testbroker.Path("vhosts", s.vhost), ""); err == nil {
		t.Error("Wait made the vhost")
	}
}

func TestWaitOutlastsAUserWhoIsNotThereYet(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s = s.holding(awaited + "\n---\nusers: [{name: " + s.vhost + ", password: made-by-apply, tags: [management], permissions: {read: ^$}}]")
	t.Cleanup(func() { s.api(http.MethodDelete, "", "users") })
	waiter := s.with(func(o *reconcile.Options) { o.Connection.Username, o.Connection.Password = s.vhost, "made-by-apply" })
	waiter.with(impatient).failing(reconcile.Wait, "refused user")
	ended := startWaiting(t.Context(), waiter, "refused user")
	s.converge()
	must(t, <-ended)
}

func TestWaitStopsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	ended := startWaiting(ctx, newSite(t).holding(awaited), "missing")
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}
