package migrate_test

import (
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

var everywhere = map[string]func(*testing.T, *testbroker.Broker){
	"a bound queue changes its time to live": func(t *testing.T, b *testbroker.Broker) {
		s := newSiteOn(t, b, routed("ttl: 1h"))
		s.holding(routed("ttl: 2h")).converge()
		s.traffic("in", "k").fill(1).wantOnce("jobs")
	},
	"a bound exchange changes from fanout to topic": func(t *testing.T, b *testbroker.Broker) {
		const queue = "\nqueues: [{name: jobs, bindings: [{exchange: events, routingKey: 'a.*'}]}]"
		s := newSiteOn(t, b, "exchanges: [{name: events, type: fanout}]"+queue).holding("exchanges: [{name: events, type: topic}]" + queue)
		s.run(reconcile.Plan, nil, "replace exchange events")
		s.converge()
		s.traffic("events", "b.b").fill(3)
		s.traffic("events", "a.b").fill(2).wantOnce("jobs")
	},
	"six messages keep all that they have": keepsContent,
	"more than one window of messages": func(t *testing.T, b *testbroker.Broker) {
		s := newSiteOn(t, b, routed("type: quorum"))
		tr := s.traffic("in", "k").fill(2500)
		s.holding(routed("type: quorum, ttl: 1h")).converge()
		tr.wantInOrder()
	},
	"one message that no statistics have seen": func(t *testing.T, b *testbroker.Broker) {
		s := newSiteOn(t, b, routed("type: quorum"))
		tr := s.traffic("in", "k").fill(1)
		s.holding(routed("type: classic")).converge()
		tr.wantOnce("jobs")
	},
	"a message that expires behind the gate": func(t *testing.T, b *testbroker.Broker) {
		s := newSiteOn(t, b, routed("ttl: 1h, deadLetter: {}"))
		channel := s.channel()
		s.holding(routed("ttl: 2h, deadLetter: {}")).onStep(func(step string) {
			if holdsAll(step, []string{"delete binding", "gate -> jobs"}) {
				testbroker.Publish(t, channel, "in", "k", amqp.Publishing{Expiration: "1"})
			}
		}).converge()
		testbroker.Eventually(t, "it is a dead letter", func() bool { return testbroker.Ready(t, channel, "jobs.dlq") == 1 })
		if origin := wire.ReadOrigin(&s.take("jobs.dlq")[0]); origin.Queue != "jobs" || origin.Exchange != "in" || origin.Key != "k" {
			t.Errorf("got %+v", origin)
		}
	},
	"a pause under a single active consumer":   pausesASingleActiveConsumer,
	"a rename":                                 renamesWithRetriesAndDeadLetters,
	"dead letters of the broker's own":         replaysRejected,
	"a single active consumer keeps its order": keepsOneConsumerInOrder,
}

func TestOnEachVersion(t *testing.T) {
	t.Parallel()
	for version, start := range map[string]func(*testing.T) *testbroker.Broker{
		"current": func(t *testing.T) *testbroker.Broker { return testbroker.Shared(t) },
		"3.13": func(t *testing.T) *testbroker.Broker {
			return testbroker.Start(t, testbroker.Options{Version: "3.13.7", Plugins: []string{"rabbitmq_management"}})
		},
	} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			b := start(t)
			for name, test := range everywhere {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					test(t, b)
				})
			}
		})
	}
}

func keepsContent(t *testing.T, b *testbroker.Broker) {
	s := newSiteOn(t, b, routed("type: classic")+"\nignore: [by-hand]")
	channel := s.channel()
	must(t, channel.ExchangeDeclare("by-hand", "headers", true, false, false, false, nil))
	must(t, channel.QueueBind("jobs", "", "by-hand", false, amqp.Table{"tier": int32(2), "x-match": "all"}))
	var sent []amqp.Publishing
	for i, id := range []string{"a", "b", "same", "same", "c", "d"} {
		sent = append(sent, amqp.Publishing{
			MessageId: id, Body: []byte("\x00\xff" + id), ContentType: "application/x", ContentEncoding: "raw", DeliveryMode: amqp.Persistent, Priority: 1,
			CorrelationId: "c", ReplyTo: "r", Expiration: "600000", Timestamp: time.Unix(1700000000, 0), Type: "t", UserId: testbroker.Username, AppId: "app",
			Headers: amqp.Table{"small": int16(7), "big": int64(1 << 40), "bytes": []byte{1}, "nested": amqp.Table{"list": []any{"x", true}}, "CC": []any{"copy"}},
		})
		testbroker.Publish(t, channel, "in", fmt.Sprint("key.", i), sent[i])
	}
	s.holding(routed("type: quorum") + "\nignore: [by-hand]").converge()

	got := s.take("jobs")
	if len(got) != len(sent) {
		t.Fatalf("got %d messages", len(got))
	}
	for i, d := range got {
		if origin := wire.ReadOrigin(&d); d.RoutingKey != fmt.Sprint("key.", i) || origin.Exchange != "in" || origin.Key != d.RoutingKey {
			t.Errorf("message %d has key %q and origin %+v", i, d.RoutingKey, origin)
		}
		maps.DeleteFunc(d.Headers, func(name string, _ any) bool {
			return name == wire.HeaderExchange || name == wire.HeaderRoutingKey || name == "x-delivery-count"
		})
		arrived := amqp.Publishing{
			MessageId: d.MessageId, Body: d.Body, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
			CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Headers: d.Headers,
		}
		if !reflect.DeepEqual(arrived, sent[i]) {
			t.Errorf("message %d:\n got %+v\nwant %+v", i, arrived, sent[i])
		}
	}
	testbroker.Publish(t, channel, "by-hand", "", amqp.Publishing{Headers: amqp.Table{"tier": int32(2)}}, amqp.Publishing{Headers: amqp.Table{"tier": int32(3)}})
	if ready := s.ready("jobs"); ready != 1 {
		t.Errorf("the binding made by hand routed %d messages", ready)
	}
}

func keepsOneConsumerInOrder(t *testing.T, b *testbroker.Broker) {
	const single = "arguments: {x-single-active-consumer: true}, type: quorum, ttl: "
	s := newSiteOn(t, b, routed(single+"1h"))
	tr, channel := s.traffic("in", "k").fill(300), s.channel()
	must(t, channel.Qos(5, 0, false))
	deliveries, err := channel.Consume("jobs", "", false, false, false, false, nil)
	must(t, err)
	handled, swapped := make(chan string, 600), make(chan struct{})
	go func() {
		for d := range deliveries {
			time.Sleep(10 * time.Millisecond)
			handled <- string(d.Body)
			_ = d.Ack(false)
		}
		<-swapped // it was cancelled, as it is unless the broker finds the new queue in time
		again, _ := channel.Consume("jobs", "", true, false, false, false, nil)
		for d := range again {
			handled <- string(d.Body)
		}
	}()
	s.holding(routed(single + "2h")).onStep(func(step string) {
		if holdsAll(step, []string{"create binding", "return -> jobs"}) {
			close(swapped)
		}
	}).converge()
	var bodies []string
	testbroker.Eventually(t, "all are handled", func() bool {
		for len(handled) > 0 {
			bodies = append(bodies, <-handled)
		}
		return len(bodies) >= 300
	})
	if result := tr.tally(bodies); result != (tally{confirmed: 300}) {
		t.Errorf("%+v", result)
	}
}

func TestDeadLettersKeepComing(t *testing.T) {
	t.Parallel()
	feeding := func(keys string) string {
		return "exchanges: [{name: in}]\nqueues:\n- {name: jobs, " + keys + "}\n" +
			"- {name: waiting, ttl: 300ms, bindings: [{exchange: in, routingKey: '#'}], deadLetter: {destinationType: queue, queueName: jobs}}"
	}
	keyless := func(ttl string) string {
		return strings.Replace(feeding("ttl: "+ttl), "deadLetter: {destinationType: queue, queueName: jobs}", "arguments: {x-dead-letter-exchange: ''}", 1)
	}
	through := func(kind string) string {
		return "exchanges: [{name: in}, {name: dead, type: " + kind + "}]\nqueues:\n- {name: jobs, bindings: [{exchange: dead, routingKey: k}]}\n" +
			"- {name: waiting, ttl: 300ms, bindings: [{exchange: in, routingKey: '#'}], arguments: {x-dead-letter-exchange: dead}}"
	}
	for name, c := range map[string]struct{ from, to, exchange, key string }{
		"from a bound queue":                       {feeding("type: classic"), feeding("type: quorum"), "in", "k"},
		"from a queue fed by the default exchange": {feeding("ttl: 1h"), feeding("ttl: 2h"), "", "waiting"},
		"by their own key":                         {keyless("1h"), keyless("2h"), "in", "jobs"},
		"through an exchange that is replaced":     {through("direct"), through("topic"), "in", "k"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, c.from)
			tr := s.traffic(c.exchange, c.key).fill(50).start(1, 3*time.Millisecond)
			// A long gap, so that no dead letter can miss it by luck.
			s = s.holding(c.to).onStep(func(step string) {
				if strings.HasPrefix(step, "delete queue jobs") || strings.HasPrefix(step, "delete exchange dead") {
					time.Sleep(500 * time.Millisecond)
				}
			})
			s.run(reconcile.Plan, nil, "Resting:[waiting]")
			s.converge()
			tr.stop()
			channel := s.channel()
			testbroker.Eventually(t, "all have expired", func() bool { return testbroker.Ready(t, channel, "waiting") == 0 })
			time.Sleep(200 * time.Millisecond)
			tr.wantOnce("jobs")
		})
	}
}

// The .NET sprmq chains its retry steps, and the last returns through the default exchange.
func TestAdoptsDotNetWiring(t *testing.T) {
	t.Parallel()
	s := newSite(t, "exchanges: [{name: in}]")
	channel := s.channel()
	for _, exchange := range []string{"jobs.retry", "jobs.dlx"} {
		must(t, channel.ExchangeDeclare(exchange, "direct", true, false, false, false, nil))
	}
	for _, q := range []struct {
		name, exchange, key string
		arguments           amqp.Table
	}{
		{"jobs", "in", "#", amqp.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "jobs.retry", "x-dead-letter-routing-key": "jobs.retry.step1"}},
		{"jobs.retry.step1", "jobs.retry", "jobs.retry.step1", amqp.Table{"x-message-ttl": 500, "x-dead-letter-exchange": "jobs.retry", "x-dead-letter-routing-key": "jobs.retry.step2"}},
		{"jobs.retry.step2", "jobs.retry", "jobs.retry.step2", amqp.Table{"x-message-ttl": 1000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "jobs"}},
		{"jobs.dlq", "jobs.dlx", "jobs", nil},
	} {
		_, err := channel.QueueDeclare(q.name, true, false, false, false, q.arguments)
		must(t, err)
		must(t, channel.QueueBind(q.name, q.key, q.exchange, false, nil))
	}
	dead := s.traffic("jobs.dlx", "jobs").fill(20)
	retrying := s.traffic("jobs.retry", "jobs.retry.step1").fill(30).start(1, 10*time.Millisecond)

	s = s.holding(routed("type: quorum, deadLetter: {}, retry: {steps: [{delay: 500ms}, {delay: 1s}]}"))
	s.converge()
	s.run(reconcile.Drift, nil)
	retrying.stop()
	testbroker.Eventually(t, "the retries are back", func() bool { return testbroker.Ready(t, channel, "jobs") >= len(retrying.confirmed) })
	retrying.wantOnce("jobs")

	s.replay(reconcile.Selection{}, "jobs.dlq") // its dead letters name no queue
	dead.wantInOrder()
}

func TestUnusualQueues(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		from, to  string
		exclusive bool
	}{
		"auto-delete":                {from: "autoDelete: true", to: "ttl: 1h"},
		"with an exclusive consumer": {from: "ttl: 1h", to: "ttl: 2h", exclusive: true},
		"priority":                   {from: "arguments: {x-max-priority: 5}", to: "arguments: {x-max-priority: 9}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, routed(c.from))
			leave := func() {}
			if c.exclusive {
				channel := s.channel()
				must(t, channel.Qos(1, 0, false))
				_, err := channel.Consume("jobs", "", false, true, false, false, nil)
				must(t, err)
				s = s.onStep(func(step string) {
					if holdsAll(step, []string{"move", "from jobs"}) {
						_ = channel.Close()
					} else if holdsAll(step, []string{"create binding", "return -> jobs"}) {
						again := s.channel()
						must(t, again.Qos(1, 0, false))
						_, err := again.Consume("jobs", "", false, true, false, false, nil)
						must(t, err)
						leave = func() { must(t, again.Close()) }
					}
				})
			}
			tr := s.traffic("in", "k").fill(100)
			s.holding(routed(c.to)).converge()
			leave()
			tr.wantOnce("jobs")
		})
	}
}

func TestManyIdleQueuesAndOddNames(t *testing.T) {
	t.Parallel()
	file := func(ttl string) string {
		lines := []string{"exchanges: [{name: 'a.b+(c'}]", "queues:"}
		for i := range 20 {
			name := fmt.Sprint("q/é %", i, strings.Repeat("x", 245))
			lines = append(lines, fmt.Sprintf("- {name: %q, ttl: %s, bindings: [{exchange: 'a.b+(c', routingKey: k}]}", name, ttl))
		}
		return strings.Join(lines, "\n")
	}
	s := newSite(t, file("1h"))
	s.broker.API(t, http.MethodPut, testbroker.Path("policies", s.vhost, "p"), `{"pattern":"^a","priority":3,"definition":{"federation-upstream-set":"all"}}`)
	s.holding(strings.Replace(file("2h"), "{name: 'a.b+(c'}", "{name: 'a.b+(c', type: direct}", 1)).converge()
}
