package brokertest

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func (v *vhost) consumers(queue string) int {
	return must(v.channel.QueueDeclarePassive(queue, false, false, false, false, nil)).Consumers
}

func (v *vhost) awaitReady(queue string, count int) {
	v.t.Helper()
	testbroker.Eventually(v.t, describe(queue, "holds", count), func() bool { return v.ready(queue) == count })
}

func TestStartUpNamesWhatIsMissing(t *testing.T) {
	v := newVHost(t)
	client := v.connect(v.config)
	try := func(s rmq.Subscription) error { return client.Subscribe(t.Context(), s, succeed) }
	wantError(t, try(rmq.Subscription{Queue: "q"}), rmq.ErrMissingTopology, `no queue "q"`, `queues: [{name: "q"}]`)
	v.queue("q", nil)
	wantError(t, try(rmq.Subscription{Queue: "q"}), rmq.ErrMissingTopology, `no exchange "q.dlx"`, "deadLetter:", "GiveUp")
	v.bind("q.dlx", "direct", "other", "q")
	wantError(t, try(rmq.Subscription{Queue: "q"}), rmq.ErrMissingTopology, `no queue "q.dlq"`, "DeadLetterQueue")
	wantError(t, try(rmq.Subscription{Queue: "q", GiveUp: rmq.Discarded, MaxAttempts: 3}), rmq.ErrMissingTopology, `no exchange "q.retry"`, "retry:")
	wantError(t, try(rmq.Subscription{Queue: "q", Concurrency: 8, Prefetch: 2}), rmq.ErrInvalidConfig, "Prefetch")
	wantError(t, client.Health(), nil)

	blind := v.connect(v.broker.User(t, v.name, testbroker.Access{Configure: "^$", Write: ".*", Read: "^$"}))
	err := blind.Subscribe(t.Context(), rmq.Subscription{Queue: "q", GiveUp: rmq.Discarded}, succeed)
	reply, _ := errors.AsType[*amqp.Error](err)
	wantEqual(t, reply.Code, amqp.AccessRefused)
}

func TestShutdownLetsTheHandlerFinish(t *testing.T) {
	v := newVHost(t)
	v.workQueue("q", "classic") // a quorum queue counts a cancelled consumer while it holds messages
	release := make(chan bool)
	handler, seen := recorded(func(ctx context.Context, _ rmq.Delivery) error { <-release; return ctx.Err() })
	stop := v.subscribe(rmq.Subscription{Queue: "q", Grace: 10 * time.Second}, handler)
	v.send("q", "running", "prefetched")
	receive(t, seen)
	go stop()
	testbroker.Eventually(t, "intake stops", func() bool { return v.consumers("q") == 0 })
	v.send("q", "late")
	close(release)
	stop()
	v.awaitReady("q", 2)
	left := v.take("q", 2)
	wantEqual(t, describe(len(seen), string(left[0].Body), string(left[1].Body), v.ready("q.dlq")), "0 prefetched late 0")
}

func TestGraceEndsAHandlerWithoutSpendingAnAttempt(t *testing.T) {
	v := newVHost(t)
	v.workQueue("q", "classic")
	outcomes := make(chan rmq.Outcome, 1)
	v.config.Hooks.Handle = func(ctx context.Context, _ rmq.Delivery) (context.Context, func(rmq.Outcome, error)) {
		return ctx, func(outcome rmq.Outcome, _ error) { outcomes <- outcome }
	}
	handler, seen := recorded(func(ctx context.Context, _ rmq.Delivery) error { <-ctx.Done(); return ctx.Err() })
	client := v.connect(v.config)
	v.background(func(ctx context.Context) error {
		return client.Subscribe(ctx, rmq.Subscription{Queue: "q", Grace: 50 * time.Millisecond}, handler)
	})
	v.send("q", "slow")
	receive(t, seen)
	wantError(t, client.Close(t.Context()), nil)
	wantEqual(t, receive(t, outcomes), rmq.Abandoned)
	v.awaitReady("q", 1)
	wantEqual(t, v.ready("q.dlq"), 0)
}

func TestSubscriptionOutlastsItsQueue(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"classic", "quorum"} {
		t.Run(kind, func(t *testing.T) {
			v := newVHost(t)
			v.workQueue("q", kind)
			news := make(chan error, 100)
			handler, seen := recorded(succeed)
			v.subscribe(rmq.Subscription{Queue: "q", Notify: func(err error) { news <- err }}, handler)
			wantError(t, receive(t, news), nil)
			must(v.channel.QueueDelete("q", false, false, false))
			for !errors.Is(receive(t, news), rmq.ErrMissingTopology) {
				t.Log("told of the interruption")
			}
			v.workQueue("q", kind)
			v.send("q", "back")
			wantEqual(t, string(receive(t, seen).Body), "back")
		})
	}
}

func TestSlowMessageHoldsNoOtherAndIsNotAcknowledgedByThem(t *testing.T) {
	v := newVHost(t)
	v.workQueue("q", "classic")
	const fast, concurrency = 2000, 4
	v.send("q", append([]string{"slow"}, slices.Repeat([]string{"fast"}, fast)...)...)
	var handled, running atomic.Int64
	stop := v.subscribe(rmq.Subscription{Queue: "q", Concurrency: concurrency, Grace: 200 * time.Millisecond}, func(ctx context.Context, d rmq.Delivery) error {
		defer running.Add(-1)
		if running.Add(1) > concurrency {
			t.Error("too many handlers at once")
		}
		if string(d.Body) == "slow" {
			<-ctx.Done()
		}
		handled.Add(1)
		return nil
	})
	testbroker.Eventually(t, "far more than the prefetch is handled", func() bool { return handled.Load() == fast })
	stop()
	v.awaitReady("q", 1)
	wantEqual(t, string(v.take("q", 1)[0].Body), "slow")
}

func TestLoneAcknowledgementIsNotHeldForABatch(t *testing.T) {
	v := newVHost(t)
	v.workQueue("q", "classic")
	// Eleven stuck messages leave a window of one, far short of a batch.
	v.send("q", append(slices.Repeat([]string{"stuck"}, 11), "1", "2", "3")...)
	seen := make(chan string, 3)
	v.subscribe(rmq.Subscription{Queue: "q", Concurrency: 12, Prefetch: 12, Grace: time.Millisecond}, func(ctx context.Context, d rmq.Delivery) error {
		if string(d.Body) == "stuck" {
			<-ctx.Done()
		} else {
			seen <- string(d.Body)
		}
		return nil
	})
	wantEqual(t, receive(t, seen)+receive(t, seen)+receive(t, seen), "123")
}
