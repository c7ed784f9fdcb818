// Package otel carries OpenTelemetry context from a publish to every attempt at
// handling it. Copy it into your service; it is a module of its own so that
// other users of the runtime do not depend on OpenTelemetry.
//
//	client, err := rmq.ConnectWith(ctx, rmq.Config{Hooks: Hooks(otel.Tracer("billing"), otel.GetTextMapPropagator())})
package otel

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

var system = attribute.String("messaging.system", "rabbitmq")

// Hooks makes a span for each publish, and under it one for each attempt.
func Hooks(tracer trace.Tracer, propagator propagation.TextMapPropagator) rmq.Hooks {
	return rmq.Hooks{
		Publish: func(ctx context.Context, m *rmq.Outgoing) func(error) {
			ctx, span := tracer.Start(ctx, "send "+m.Exchange, trace.WithSpanKind(trace.SpanKindProducer),
				trace.WithAttributes(system, attribute.String("messaging.rabbitmq.destination.routing_key", m.Key)))
			carrier := propagation.MapCarrier{}
			propagator.Inject(ctx, carrier)
			for name, value := range carrier {
				m.Headers[name] = value
			}
			return func(err error) { end(span, err) }
		},
		Handle: func(ctx context.Context, d rmq.Delivery) (context.Context, func(rmq.Outcome, error)) {
			carrier := propagation.MapCarrier{}
			for _, name := range propagator.Fields() {
				carrier[name], _ = d.Headers[name].(string)
			}
			ctx, span := tracer.Start(propagator.Extract(ctx, carrier), "process "+d.Queue, trace.WithSpanKind(trace.SpanKindConsumer),
				trace.WithAttributes(system, attribute.Int("sprmq.attempt", d.Attempt)))
			return ctx, func(outcome rmq.Outcome, err error) {
				span.SetAttributes(attribute.String("sprmq.outcome", string(outcome)))
				end(span, err)
			}
		},
	}
}

func end(span trace.Span, err error) {
	if err != nil {
		span.RecordError(err)
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}
