package reconcile_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

// Each case holds both halves: validate warns, and the real broker does depart from the file.
func TestValidateWarnsOfWhatTheBrokerWillNotKeep(t *testing.T) {
	t.Parallel()
	shovel := func(options string) string {
		return "queues: [{name: a}, {name: b}]\nshovels: [{name: s, sourceUri: 'amqp:///${VHOST}', destinationUri: 'amqp:///${VHOST}', options: {src-queue: a, " + options + "}}]"
	}
	for name, c := range map[string]struct {
		body, code string
		// use is what a client does, if the broker waits for one.
		use func(site)
	}{
		"an expiring queue":    {"queues: [{name: q, arguments: {x-expires: 500}}]", "removed-by-broker", nil},
		"an expiring policy":   {"queues: [{name: q}]\npolicies: [{name: p, pattern: q, definition: {expires: 500}}]", "removed-by-broker", nil},
		"a one-off shovel":     {shovel("dest-queue: b, src-delete-after: queue-length"), "removed-by-broker", nil},
		"its older spelling":   {shovel("dest-queue: b, delete-after: 0"), "removed-by-broker", nil},
		"a shovel's own queue": {shovel("dest-queue: c"), "made-by-broker", nil},
		"an auto-delete queue": {"queues: [{name: q, autoDelete: true}]", "removed-by-broker", func(s site) {
			channel := s.channel()
			_, err := channel.Consume("q", "once", false, false, false, false, nil)
			must(s.t, err)
			must(s.t, channel.Cancel("once", false))
		}},
		"an auto-delete exchange": {"exchanges: [{name: e, autoDelete: true}]", "removed-by-broker", func(s site) {
			channel := s.channel()
			must(s.t, channel.ExchangeBind("amq.topic", "k", "e", false, nil))
			must(s.t, channel.ExchangeUnbind("amq.topic", "k", "e", false, nil))
		}},
		"a user's tag": {"queues: []\n---\nusers: [{name: '${VHOST}', tags: [équipe]}]", "rewritten-by-broker", func(s site) {
			s.t.Cleanup(func() { s.broker.API(s.t, http.MethodDelete, testbroker.Path("users", s.vhost), "") })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).holding(c.body)
			result, err := reconcile.Validate(s.Options)
			if err != nil || len(result.Diagnostics) != 1 || result.Diagnostics[0].Code != c.code {
				t.Fatalf("got %v, %v; want the warning %s", err, result.Diagnostics, c.code)
			}
			// The broker may act before apply has read its work back, which is then an error.
			if applied, err := reconcile.Apply(t.Context(), s.Options); errors.Is(err, reconcile.ErrBlocked) || len(changes(applied)) == 0 {
				t.Fatalf("nothing was applied: %v", err)
			}
			if c.use != nil {
				c.use(s)
			}
			testbroker.Eventually(t, "drift", func() bool {
				_, err := reconcile.Drift(t.Context(), s.Options)
				return errors.Is(err, reconcile.ErrDrift)
			})
		})
	}
}
