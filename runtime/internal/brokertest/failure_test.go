package brokertest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

const shortStep = 10 * time.Millisecond

var errDeclined = errors.New("card declined")

func succeed(context.Context, rmq.Delivery) error { return nil }
func fail(context.Context, rmq.Delivery) error    { return errDeclined }

func failOnce(_ context.Context, d rmq.Delivery) error {
	if d.Attempt == 1 {
		return errDeclined
	}
	return nil
}

// recorded passes on each delivery that handler gets.
func recorded(handler rmq.Handler) (rmq.Handler, chan rmq.Delivery) {
	seen := make(chan rmq.Delivery, 1000)
	return func(ctx context.Context, d rmq.Delivery) error {
		seen <- d
		return handler(ctx, d)
	}, seen
}

func TestAttemptsEndInTheDeadLetterQueue(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		kind                     string
		steps, limit, wantedRuns int
	}{
		"no steps":                  {"classic", 0, 0, 1},
		"the file's steps":          {"classic", 2, 0, 3},
		"a lower limit":             {"classic", 3, 2, 2},
		"three with one step":       {"quorum", 1, 3, 3},
		"beyond the delivery limit": {"quorum", 2, 30, 30},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVHost(t)
			v.workQueue("q", tc.kind, []time.Duration{shortStep, shortStep, shortStep}[:tc.steps]...)
			handler, seen := recorded(fail)
			stop := v.subscribe(rmq.Subscription{Queue: "q", MaxAttempts: tc.limit}, handler)
			start := time.Now().Add(-time.Second)
			v.send("q.created", "body")
			dead := v.take("q.dlq", 1)[0]
			stop()

			wantEqual(t, len(seen), tc.wantedRuns)
			for attempt := 1; attempt <= tc.wantedRuns; attempt++ {
				d := <-seen
				wantEqual(t, describe(d.Exchange, d.Key, d.Queue, d.Attempt, d.LastFailure.Attempts), describe("orders q.created q", attempt, attempt-1))
			}
			origin := wire.ReadOrigin(&dead)
			wantEqual(t, describe(string(dead.Body), origin.Exchange, origin.Key, origin.Queue, origin.Error, origin.Attempts, origin.Time.After(start)),
				describe("body orders q.created q card declined", tc.wantedRuns, true))
			wantEqual(t, dead.Headers["x-retry-count"], any(int32(tc.wantedRuns-1)))
			wantEqual(t, v.ready("q")+v.ready("q.dlq"), 0)
		})
	}
}

func TestEachFailureComesBackOnceAfterItsDelay(t *testing.T) {
	v := newVHost(t)
	v.workQueue("q", "quorum", time.Second)
	v.queue("bystander", nil)
	v.bind("orders", "topic", "#", "bystander")
	handler, seen := recorded(failOnce)
	stop := v.subscribe(rmq.Subscription{Queue: "q", Concurrency: 3}, handler)
	start := time.Now()
	v.send("q", "same", "same", "same")
	for _, attempt := range []int{1, 1, 1, 2, 2, 2} {
		wantEqual(t, receive(t, seen).Attempt, attempt)
		wantEqual(t, attempt == 1 || time.Since(start) >= time.Second, true)
	}
	stop()
	wantEqual(t, len(seen)+v.ready("q")+v.ready("q.retry.step1")+v.ready("q.dlq"), 0)
	wantEqual(t, v.ready("bystander"), 3)
}

// Nothing on the copy may shorten a long delay, route it elsewhere or close the channel.
func TestRetryCopyIsSafe(t *testing.T) {
	v := newVHost(t)
	v.workQueue("q", "quorum", 2*time.Minute)
	v.subscribe(rmq.Subscription{Queue: "q"}, func(_ context.Context, d rmq.Delivery) error {
		d.Headers["tenant"] = struct{}{}
		return errDeclined
	})
	testbroker.Publish(t, v.channel, "orders", "q.created", amqp.Publishing{
		UserId: testbroker.Username, Expiration: "60000", MessageId: "m", Priority: 2, DeliveryMode: amqp.Persistent,
		Headers: amqp.Table{"CC": []any{"q"}, "tenant": "a"},
	})
	waiting := v.take("q.retry.step1", 1)[0]
	wantEqual(t, describe(waiting.MessageId, waiting.Priority, waiting.DeliveryMode, waiting.Headers["tenant"], waiting.Headers[wire.HeaderUserID]), "m 2 2 a admin")
	wantEqual(t, describe(waiting.UserId+waiting.Expiration, waiting.Headers["CC"], waiting.Headers["x-retry-count"]), "<nil> 1")
}

func TestKindsOfFailure(t *testing.T) {
	v := newVHost(t)
	v.workQueue("q", "classic", shortStep)
	var router rmq.Router
	handled := make(chan int, 1)
	router.Handle("q.typed.*", rmq.Typed(func(_ context.Context, m rmq.Message[order]) error { handled <- m.Body.ID; return nil }))
	router.Handle("q.permanent", func(context.Context, rmq.Delivery) error { return rmq.Permanent(errors.New("no such account")) })
	router.Handle("q.listed", func(context.Context, rmq.Delivery) error { return fmt.Errorf("charge: %w", errDeclined) })
	router.Handle("q.discard", func(context.Context, rmq.Delivery) error { return rmq.Discard(errDeclined) })
	router.Handle("q.panic", func(context.Context, rmq.Delivery) error { panic("boom") })
	router.Handle("q.slow", func(ctx context.Context, _ rmq.Delivery) error { <-ctx.Done(); return ctx.Err() })
	stop := v.subscribe(rmq.Subscription{Queue: "q", Timeout: 20 * time.Millisecond, PermanentErrors: []error{errDeclined}}, router.Dispatch)

	v.send("q.discard", "")
	for key, want := range map[string]string{
		"q.typed.a": "1 decode the body as", "q.permanent": "1 no such account", "q.listed": "1 charge: card declined",
		"q.unknown": "1 no handler for routing key", "q.panic": "2 panic: boom", "q.slow": "2 context deadline exceeded",
	} {
		v.send(key, "\xff{")
		dead := v.take("q.dlq", 1)[0]
		origin := wire.ReadOrigin(&dead)
		if got := describe(origin.Attempts, origin.Error); origin.Key != key || !strings.HasPrefix(got, want) || string(dead.Body) != "\xff{" {
			t.Errorf("sent %s, and the dead letter is %s %q: %s", key, origin.Key, dead.Body, got)
		}
	}
	v.send("q.typed.b", `{"id":7}`)
	wantEqual(t, receive(t, handled), 7)
	stop()
	wantEqual(t, v.ready("q")+v.ready("q.dlq"), 0)
}

func TestHeadersThatLeaveNoRoomStillReachTheDeadLetterQueue(t *testing.T) {
	v := newVHost(t)
	v.workQueue("q", "classic", shortStep)
	v.subscribe(rmq.Subscription{Queue: "q"}, fail)
	testbroker.Publish(t, v.channel, "orders", "q", amqp.Publishing{Headers: amqp.Table{"big": strings.Repeat("x", 128<<10-120)}})
	wantEqual(t, len(v.take("q.dlq", 1)[0].Headers["big"].(string)), 128<<10-120)
}

func TestRejectUsesTheQueuesOwnRoute(t *testing.T) {
	v := newVHost(t)
	v.queue("q", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2, "x-dead-letter-exchange": "graves"})
	v.queue("graves", nil)
	v.bind("graves", "fanout", "", "graves")
	v.bind("orders", "topic", "#", "q")
	handler, seen := recorded(fail)
	v.subscribe(rmq.Subscription{Queue: "q", GiveUp: rmq.Rejected}, handler)
	v.send("created", "body")
	origin := wire.ReadOrigin(&v.take("graves", 1)[0])
	wantEqual(t, describe(origin.Exchange, origin.Key, origin.Queue, origin.Error, len(seen)), "orders created q rejected 1")
}

func TestRenamedRoutes(t *testing.T) {
	v := newVHost(t)
	v.queue("q", nil)
	v.queue("wait", amqp.Table{"x-message-ttl": 10, "x-dead-letter-exchange": "again", "x-dead-letter-routing-key": "q"})
	v.queue("parked", nil)
	v.bind("orders", "topic", "#", "q")
	v.bind("again", "direct", "q.retry.step1", "wait")
	v.bind("again", "direct", "q", "q")
	v.bind("dead", "direct", "gone", "parked")
	for _, subscription := range []rmq.Subscription{
		{Queue: "q", RetryExchange: "again", DeadLetterQueue: "parked"},
		{Queue: "q", RetryExchange: "again", DeadLetterExchange: "dead", DeadLetterKey: "gone"},
	} {
		stop := v.subscribe(subscription, fail)
		v.send("created", "body")
		wantEqual(t, wire.ReadOrigin(&v.take("parked", 1)[0]).Attempts, 2)
		stop()
	}
}

func TestMessageIsHeldWhileItCannotBeForwarded(t *testing.T) {
	v := newVHost(t)
	v.workQueue("q", "quorum")
	check(v.channel.QueueUnbind("q.dlq", "q", "q.dlx", nil))
	var failures atomic.Int64
	handled := make(chan bool, 1)
	client := v.connect(v.config)
	stop := v.background(func(ctx context.Context) error {
		return client.Subscribe(ctx, rmq.Subscription{Queue: "q"}, func(_ context.Context, d rmq.Delivery) error {
			if string(d.Body) == "good" {
				handled <- true
				return nil
			}
			failures.Add(1)
			return errDeclined
		})
	})
	v.send("q", "bad", "good")
	receive(t, handled)
	testbroker.Eventually(t, "health tells of it", func() bool { return strings.Contains(fmt.Sprint(client.Health()), "cannot be passed on: 1") })
	v.bind("q.dlx", "direct", "q", "q.dlq")
	wantEqual(t, string(v.take("q.dlq", 1)[0].Body), "bad")
	testbroker.Eventually(t, "it is healthy", func() bool { return client.Health() == nil })
	stop()
	wantEqual(t, describe(failures.Load(), v.ready("q")), "1 0")
}

func TestPassedOnHeadersStartANewHistory(t *testing.T) {
	v := newVHost(t)
	v.workQueue("q", "classic", shortStep)
	v.workQueue("next", "classic")
	next := publisher[order](v, v.connect(v.config), "next.step")
	v.subscribe(rmq.Subscription{Queue: "q"}, func(ctx context.Context, d rmq.Delivery) error {
		if err := failOnce(ctx, d); err != nil {
			return err
		}
		return next.Publish(ctx, order{}, rmq.WithHeaders(d.Headers))
	})
	testbroker.Publish(t, v.channel, "orders", "q", amqp.Publishing{Headers: amqp.Table{"tenant": "a"}})
	d := v.take("next", 1)[0]
	wantEqual(t, describe(wire.ReadOrigin(&d).Key, wire.RetryCount(d.Headers, "next"), d.Headers["tenant"], d.Headers["x-retry-count"]), "next.step 0 a <nil>")
}
