package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func TestMain(m *testing.M) { testbroker.Main(m) }

// declareAsLinnDoes makes the calls of Linn's clients.
func declareAsLinnDoes(channel *amqp.Channel) error {
	_, deadErr := channel.QueueDeclare("notifications.dlq", true, false, false, false, nil)
	_, queueErr := channel.QueueDeclare("notifications.q", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "notifications.dlx", "x-dead-letter-routing-key": ""})
	err := errors.Join(deadErr, queueErr,
		channel.ExchangeDeclare("notifications.dlx", "fanout", true, false, false, false, nil),
		channel.QueueBind("notifications.dlq", "", "notifications.dlx", false, nil))
	for exchange, key := range map[string]string{"notifications.x": "notification.email", "payments.x": "payment.completed", "shipping.x": "shipment.dispatched"} {
		err = errors.Join(err, channel.ExchangeDeclare(exchange, "direct", true, false, false, false, nil), channel.QueueBind("notifications.q", key, exchange, false, nil))
	}
	return err
}

func TestServiceOnLinnsLayout(t *testing.T) {
	broker := testbroker.Shared(t)
	vhost := broker.VHost(t)
	for _, variable := range append(broker.Environment(), rmq.EnvPrefix+"AMQP_VHOST="+vhost) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	channel := broker.Channel(t, vhost)
	if err := declareAsLinnDoes(channel); err != nil {
		t.Fatal(err)
	}
	if result, err := reconcile.Drift(t.Context(), reconcile.Options{Files: []string{"topology.yaml"}}); err != nil {
		t.Fatalf("%v: %+v", err, result.Summary())
	}

	testbroker.Publish(t, channel, "payments.x", "payment.completed", amqp.Publishing{Body: []byte(`{"customer": "ada"}`)})
	testbroker.Publish(t, channel, "shipping.x", "shipment.dispatched", amqp.Publishing{Body: []byte(`{}`)})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var out strings.Builder
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, &out) }()
	testbroker.Eventually(t, "the bad notice is a dead letter", func() bool {
		return len(ended) > 0 || testbroker.Ready(t, channel, "notifications.dlq") == 1
	})
	stop()
	if err := <-ended; err != nil || out.String() != "to ada: thank you for paying\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
