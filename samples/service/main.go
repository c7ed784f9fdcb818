// Command service is the billing service of samples/shop.yaml. It places three
// orders and bills them: one at once, one after a retry, and one never, which
// ends as a dead letter. It has no settings but the SPHERE_RABBITMQ_* variables.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

type order struct {
	ID   string `json:"id"`
	Card string `json:"card"`
}

var placed = []order{{"A-1", "good"}, {"A-2", "slow"}, {"A-3", "declined"}}

// bill is the handler. Any error sends the order through the file's retry steps.
func bill(_ context.Context, m rmq.Message[order]) error {
	switch {
	case m.Body.Card == "slow" && m.Attempt == 1:
		return errors.New("the bank timed out")
	case m.Body.Card == "declined":
		return errors.New("the card was declined")
	}
	return nil
}

func run(ctx context.Context, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	client, err := rmq.ConnectWith(ctx, rmq.Config{Hooks: narrate(out, stop)})
	if err != nil {
		return err
	}
	defer client.Close(ctx)

	orders, err := rmq.NewPublisher[order](ctx, client, rmq.Route{Exchange: "orders", Key: "order.placed.web"})
	if err != nil {
		return err
	}
	for _, o := range placed {
		if err := orders.Publish(ctx, o, rmq.WithMessageID(o.ID)); err != nil {
			return err
		}
	}
	return client.Subscribe(ctx, rmq.Subscription{Queue: "billing"}, rmq.Typed(bill))
}

// narrate prints each outcome, and stops once every order has its last. A real
// service would count outcomes here, and run until it gets a signal.
func narrate(out io.Writer, stop func()) rmq.Hooks {
	var finished atomic.Int64
	story := log.New(out, "", 0)
	return rmq.Hooks{Handle: func(ctx context.Context, d rmq.Delivery) (context.Context, func(rmq.Outcome, error)) {
		return ctx, func(outcome rmq.Outcome, _ error) {
			story.Printf("order %s, attempt %d: %s", d.MessageID, d.Attempt, outcome)
			if outcome != rmq.Retried && finished.Add(1) == int64(len(placed)) {
				stop()
			}
		}
	}}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
