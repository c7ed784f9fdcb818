package migrate_test

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

func (s site) maxQueues(limit int) {
	s.broker.API(s.t, http.MethodPut, testbroker.Path("vhost-limits", s.vhost, "max-queues"), fmt.Sprintf(`{"value":%d}`, limit))
}

func TestAFleetFitsItselfToTheLimits(t *testing.T) {
	t.Parallel()
	const queues = 20
	file := func(ttl string) string { return fleet(queues, "directPublishers: false, ttl: "+ttl) }
	for name, tighten := range map[string]func(*testing.T) site{
		"max-queues": func(t *testing.T) site {
			s := newSite(t, file("1h"))
			s.maxQueues(queues + 2)
			s.holding(file("2h")).run(reconcile.Apply, reconcile.ErrBlocked, "raise that limit to 23")
			s.maxQueues(queues + 7)
			return s
		},
		"channel_max": func(t *testing.T) site {
			return newSiteOn(t, testbroker.Start(t, testbroker.Options{Plugins: []string{"rabbitmq_management"}, Config: "channel_max = 16"}), file("1h"))
		},
		"max-channels": func(t *testing.T) site {
			s := newSite(t, file("1h"))
			s.Connection = s.broker.User(t, s.vhost, testbroker.Access{Tags: "management", Configure: ".*", Write: ".*", Read: ".*"})
			s.limit(s.Connection.Username, "max-channels", 4)
			s.holding(file("2h")).run(reconcile.Apply, reconcile.ErrBlocked, "max-channels")
			s.wantNoHelpers()
			s.limit(s.Connection.Username, "max-channels", 20)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := tighten(t)
			var all []*traffic
			for i := range queues {
				all = append(all, s.traffic("in", fmt.Sprint("q", i)).fill(30))
			}
			changed := s.holding(file("2h"))
			changed.interruptAt("delete queue q")
			changed.converge()
			for _, tr := range all {
				tr.wantAll(tr.key)
			}
		})
	}
}

func TestAMissingRightIsNamedFirst(t *testing.T) {
	t.Parallel()
	file := func(ttl string) string {
		return "exchanges: [{name: a.in}]\nqueues: [{name: b.jobs, directPublishers: false, bindings: [a.in], ttl: " + ttl + "}]"
	}
	for _, tags := range []string{"management", "administrator"} {
		for rights, want := range map[string]string{`^b\.`: "sprmq.migration.*", `^(b|sprmq)\.`: "a.in"} {
			t.Run(tags+" "+rights, func(t *testing.T) {
				t.Parallel()
				s := newSite(t, file("1h"))
				s.Connection = s.broker.User(t, s.vhost, testbroker.Access{Tags: tags, Configure: rights, Write: rights, Read: rights})
				s.holding(file("2h")).run(reconcile.Apply, reconcile.ErrBlocked, "permission", want)
				s.wantNoHelpers()
				s.run(reconcile.Drift, nil)
			})
		}
	}
}

func TestNarrowRightsAreEnough(t *testing.T) {
	t.Parallel()
	s := newSite(t, routed("ttl: 1h"))
	tr := s.traffic("in", "k").fill(10)
	const rights = `^(jobs$|sprmq\.migration\.)`
	s.Connection = s.broker.User(t, s.vhost, testbroker.Access{Tags: "management", Configure: rights, Write: rights, Read: rights + "|^in$"})
	s.holding(routed("ttl: 2h")).converge()
	tr.wantInOrder()
}

func TestAnOperatorPolicyThatDropsFromTheHelpers(t *testing.T) {
	t.Parallel()
	const policy = `{"pattern":".*","apply-to":"queues","definition":{"max-length":200,"overflow":"drop-head"}}`
	t.Run("blocks a quorum queue", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, routed("type: quorum, ttl: 1h"))
		s.policy("operator-policies", "cap", policy)
		s.holding(routed("type: quorum, ttl: 2h")).untouched().run(reconcile.Apply, reconcile.ErrBlocked, "policy cap would apply its max-length")
	})
	t.Run("lets a classic one go, whose helpers refuse what does not fit", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, routed("deadLetter: {}, ttl: 1h"))
		s.policy("operator-policies", "cap", policy)
		sub, tr := s.subscribe("jobs"), s.traffic("in", "k").start(2, time.Millisecond)
		tr.awaitMore()
		s.holding(routed("deadLetter: {}, ttl: 2h")).converge()
		sub.wantAllOf(tr)
	})
}

func TestMemoryIsBoundedWhateverTheStatisticsSay(t *testing.T) {
	t.Parallel()
	const small, large, megabyte = 3000, 40, 1 << 20
	s := newSite(t, routed("ttl: 1h"))
	s.traffic("in", "k").fill(small)
	channel, body := s.channel(), bytes.Repeat([]byte{'x'}, 8*megabyte)
	for range large {
		testbroker.Publish(t, channel, "in", "k", amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
	}
	for _, settings := range [][]string{{peekVariable + "=jobs"}, nil} {
		output, err := s.holding(routed("ttl: 2h")).child(settings...).CombinedOutput()
		found := regexp.MustCompile(`ended: <nil> heap: (\d+)`).FindSubmatch(output)
		if err != nil || found == nil {
			t.Fatalf("%v\n%s", err, output)
		}
		if heap, _ := strconv.Atoi(string(found[1])); heap > 200*megabyte {
			t.Errorf("with %q the heap grew to %d MB", settings, heap/megabyte)
		}
		s.awaitReady("jobs", small+large)
	}
}

func TestBindingValuesThatTheAPICannotShow(t *testing.T) {
	t.Parallel()
	bound := func(t *testing.T, value any) (site, func() int) {
		t.Parallel()
		s := newSite(t, routed("ttl: 1h"))
		channel := s.channel()
		must(t, channel.QueueBind("jobs", "", "amq.headers", false, amqp.Table{"x-match": "all", "tier": value}))
		return s, func() int {
			for _, tier := range []any{"gold", "undefined", 1.5, amqp.Decimal{Scale: 1, Value: 15}} {
				testbroker.Publish(t, channel, "amq.headers", "", amqp.Publishing{Headers: amqp.Table{"tier": tier}})
			}
			return len(s.take("jobs"))
		}
	}
	t.Run("a float of 32 bits", func(t *testing.T) {
		s, routes := bound(t, float32(1.5))
		s.holding(routed("ttl: 2h")).run(reconcile.Apply, reconcile.ErrBlocked, "exact value")
		s.wantNoHelpers()
		if got := routes(); got != 1 {
			t.Errorf("it routes %d of the messages", got)
		}
	})
	for name, c := range map[string]struct {
		value  any
		routes int
	}{"a void": {nil, 4}, "the text undefined": {"undefined", 1}, "a float": {1.5, 1}} {
		t.Run(name, func(t *testing.T) {
			s, routes := bound(t, c.value)
			s.holding(routed("ttl: 2h")).converge()
			if got := routes(); got != c.routes {
				t.Errorf("it routes %d of the messages, not %d", got, c.routes)
			}
		})
	}
}
