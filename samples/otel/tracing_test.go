package otel

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func TestMain(m *testing.M) { testbroker.Main(m) }

const topology = `{
"exchanges": [{"name": "q.retry", "type": "direct", "durable": true}],
"queues": [
  {"name": "q", "durable": true, "arguments": {}},
  {"name": "q.retry.step1", "durable": true, "arguments": {"x-message-ttl": 10, "x-dead-letter-exchange": "q.retry", "x-dead-letter-routing-key": "q"}}],
"bindings": [
  {"source": "amq.fanout", "destination": "q", "destination_type": "queue", "routing_key": "", "arguments": {}},
  {"source": "q.retry", "destination": "q", "destination_type": "queue", "routing_key": "q", "arguments": {}},
  {"source": "q.retry", "destination": "q.retry.step1", "destination_type": "queue", "routing_key": "q.retry.step1", "arguments": {}}]}`

func TestOneTraceSpansAPublishAndItsRetry(t *testing.T) {
	broker := testbroker.Shared(t)
	vhost := broker.VHost(t)
	broker.API(t, http.MethodPost, testbroker.Path("definitions", vhost), topology)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()

	spans, config := tracetest.NewSpanRecorder(), broker.Config(vhost)
	config.Hooks = Hooks(sdk.NewTracerProvider(sdk.WithSpanProcessor(spans)).Tracer("test"), propagation.TraceContext{})
	client, err := rmq.ConnectWith(ctx, config)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close(ctx)
	greetings, err := rmq.NewPublisher[string](ctx, client, rmq.Route{Exchange: "amq.fanout"})
	if err != nil {
		t.Fatal(err)
	}
	var inHandler trace.SpanContext
	err = errors.Join(greetings.Publish(ctx, "hello"),
		client.Subscribe(ctx, rmq.Subscription{Queue: "q", GiveUp: rmq.Discarded}, func(ctx context.Context, d rmq.Delivery) error {
			if d.Attempt == 1 {
				return errors.New("not yet")
			}
			inHandler = trace.SpanContextFromContext(ctx)
			stop()
			return nil
		}))
	if err != nil {
		t.Fatal(err)
	}

	var got []string
	send := spans.Ended()[0].SpanContext()
	for _, span := range spans.Ended() {
		got = append(got, fmt.Sprint(span.Name(), ": ", span.Status().Code, ", under send: ", span.Parent().SpanID() == send.SpanID()))
	}
	slices.Sort(got)
	want := []string{"process q: Error, under send: true", "process q: Unset, under send: true", "send amq.fanout: Unset, under send: false"}
	if !slices.Equal(got, want) || inHandler.TraceID() != send.TraceID() {
		t.Fatalf("got spans %q; the handler saw trace %s of %s", got, inHandler.TraceID(), send.TraceID())
	}
}
