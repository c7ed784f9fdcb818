package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

type Order struct {
	ID    string `json:"id"`
	Cents int    `json:"cents"`
}

func charge(_ context.Context, m rmq.Message[Order]) error {
	switch {
	case m.Body.Cents < 0:
		return rmq.Permanent(errors.New("the amount is negative"))
	case m.Body.Cents == 0:
		return rmq.Discard(errors.New("nothing to charge"))
	case m.Body.Cents > 100_000:
		return errors.New("the bank wants a second look")
	}
	fmt.Println("charged", m.Body.ID)
	return nil
}

func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	client, err := rmq.Connect(ctx)
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close(ctx)

	orders, err := rmq.NewPublisher[Order](ctx, client, rmq.Route{Exchange: "orders", Key: "order.placed.web"})
	if err == nil {
		err = orders.Publish(ctx, Order{ID: "A-1", Cents: 1200}, rmq.WithMessageID("A-1"))
	}
	if err == nil {
		err = client.Subscribe(ctx, rmq.Subscription{Queue: "billing", Concurrency: 8}, rmq.Typed(charge))
	}
	if err != nil {
		log.Print(err)
	}
}

func ExampleSimulate() {
	billing := rmq.Subscription{Queue: "billing", MaxAttempts: 3}
	for _, m := range []rmq.Message[Order]{
		{Body: Order{"A-1", 1200}},
		{Body: Order{"A-2", 0}},
		{Body: Order{"A-3", -5}},
		{Body: Order{"A-4", 500_000}},
		{Body: Order{"A-4", 500_000}, Metadata: rmq.Metadata{Attempt: 3}},
	} {
		fmt.Println(rmq.Simulate(context.Background(), billing, rmq.Typed(charge), m))
	}
	// Output:
	// charged A-1
	// handled <nil>
	// discarded nothing to charge
	// dead-lettered the amount is negative
	// retried the bank wants a second look
	// dead-lettered the bank wants a second look
}

func ExampleRouter() {
	say := func(name string) rmq.Handler {
		return func(_ context.Context, d rmq.Delivery) error {
			fmt.Println(name, "takes", d.Key)
			return nil
		}
	}
	var router rmq.Router
	router.Handle("order.#", say("audit"))
	router.Handle("order.cancelled", say("refund"))

	for _, key := range []string{"order.placed.web", "order.cancelled", "user.created"} {
		if outcome, err := rmq.Simulate(context.Background(), rmq.Subscription{}, router.Dispatch, rmq.Delivery{Metadata: rmq.Metadata{Key: key}}); err != nil {
			fmt.Println(outcome, err)
		}
	}
	// Output:
	// audit takes order.placed.web
	// refund takes order.cancelled
	// dead-lettered no handler for routing key "user.created"
}

func ExampleEach() {
	many := rmq.Message[[]Order]{Body: []Order{{"A-1", 1200}, {"A-2", 0}, {"A-3", 300}, {"A-4", -5}, {"A-5", 700}}}
	fmt.Println(rmq.Simulate(context.Background(), rmq.Subscription{}, rmq.Each(charge), many))
	// Output:
	// charged A-1
	// charged A-3
	// dead-lettered item 4 of 5: the amount is negative
}

func ExampleMiddleware() {
	announce := func(name string) rmq.Middleware {
		return func(next rmq.Handler) rmq.Handler {
			return func(ctx context.Context, d rmq.Delivery) error {
				fmt.Println(name, "sees attempt", d.Attempt)
				return next(ctx, d)
			}
		}
	}
	billing := rmq.Subscription{Middleware: []rmq.Middleware{announce("outer"), announce("inner")}}
	fmt.Println(rmq.Simulate(context.Background(), billing, rmq.Typed(charge), rmq.Message[Order]{Body: Order{"A-1", 1200}}))
	// Output:
	// outer sees attempt 1
	// inner sees attempt 1
	// charged A-1
	// handled <nil>
}

func ExamplePartitionOf() {
	// The CRC-32 of this key is the standard's check value, 3421780262.
	fmt.Println(rmq.PartitionOf("123456789", 1000))
	// Output: 262
}
