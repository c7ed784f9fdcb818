// Command linn is a service on the layout of Linn.Common.Messaging.RabbitMQ: a
// handler for each routing key, and failures in the dead-letter queue.
//
//	sprmq apply --file samples/linn/topology.yaml
//	go run ./samples/linn
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

type notice struct {
	Customer string `json:"customer"`
}

func tell(out io.Writer, news string) rmq.Handler {
	return rmq.Typed(func(_ context.Context, m rmq.Message[notice]) error {
		if m.Body.Customer == "" {
			return errors.New("the notice names no customer")
		}
		_, err := fmt.Fprintf(out, "to %s: %s\n", m.Body.Customer, news)
		return err
	})
}

func run(ctx context.Context, out io.Writer) error {
	client, err := rmq.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close(ctx)

	var router rmq.Router
	router.Handle("notification.email", tell(out, "you have mail"))
	router.Handle("payment.completed", tell(out, "thank you for paying"))
	router.Handle("shipment.dispatched", tell(out, "your parcel is on its way"))

	// The layout has no retry steps, so the first failure is the last.
	return client.Subscribe(ctx, rmq.Subscription{
		Queue: "notifications.q", MaxAttempts: 1, DeadLetterExchange: "notifications.dlx", DeadLetterQueue: "notifications.dlq",
	}, router.Dispatch)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}
