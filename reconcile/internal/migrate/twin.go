package migrate

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// twinned is an exchange whose routing a twin takes over. While the exchange
// has no bindings, a policy makes the twin its alternate exchange.
type twinned struct {
	*Session
	journal.Helpers
	site             *rules.Site
	exchange, wanted *topology.Exchange
	job              *Job
	// standing is set while the twin exists, and catching while the catch queue does.
	standing, catching bool
}

func (t *twinned) twin() *topology.Exchange {
	twin := *t.wanted
	twin.Name, twin.Durable, twin.AutoDelete, twin.Internal = t.Name(journal.Twin), true, false, true
	twin.Arguments = t.wanted.Arguments.With(journal.Record(t.exchange))
	if alternate, set := t.site.Text(t.wanted, topology.ArgAlternateExchange); set {
		twin.Arguments[topology.ArgAlternateExchange] = topology.Text(alternate)
	}
	return &twin
}

// probe has the broker judge the new definition, and this user's right to the old exchange.
func (t *twinned) probe(ctx context.Context) error {
	if err := write(ctx, t.Session, topology.Create, t.exchange); replyCode(err) == amqp.AccessRefused {
		return err
	} else if t.standing {
		return nil
	}
	if err := write(ctx, t.Session, topology.Create, t.twin()); err != nil {
		return err
	}
	return write(ctx, t.Session, topology.Delete, t.twin())
}

// routes turns the bindings out of the exchange or its twin into those that the exchange should end with.
func (t *twinned) routes(have []*topology.Binding) []*topology.Binding {
	routes := slices.DeleteFunc(journal.Moved(have, journal.LeadingFrom, t.Subject), func(binding *topology.Binding) bool {
		return binding.To() == t.Journal() || slices.Contains(t.job.Unbind, binding.Ref())
	})
	for _, binding := range t.job.Bind {
		routes = append(routes, t.site.Redirect(binding))
	}
	return routes
}

// build makes the twin, which changes no routing yet.
func (t *twinned) build(ctx context.Context) error {
	outbound, err := t.Client.BindingsFrom(ctx, t.Subject)
	if err = cmp.Or(err, write(ctx, t.Session, topology.Create, t.twin())); err != nil {
		return err
	}
	err = cmp.Or(write(ctx, t.Session, topology.Create, t.site.Shield(t.Helpers)...),
		write(ctx, t.Session, topology.Create, journal.Moved(t.routes(outbound), journal.LeadingFrom, t.Journal())...))
	if replyCode(err) == amqp.PreconditionFailed {
		return cmp.Or(t.dismantle(ctx), error(&Refusal{t.Subject, "the new type does not take its bindings: " + err.Error()}))
	}
	if t.standing = true; err == nil {
		err = t.buildCatch(ctx, t.routes(outbound))
	}
	t.job.Bind = nil // the twin has them now, and a gate may yet take them over
	return err
}

// buildCatch serves an exchange with an alternate-exchange argument, which no
// policy can override. What goes there for want of bindings is copied to a queue, to be routed later.
func (t *twinned) buildCatch(ctx context.Context, routes []*topology.Binding) error {
	catch := t.Store(journal.Catch, topology.Classic)
	var taps []*topology.Binding
	for _, exchange := range []*topology.Exchange{t.exchange, t.wanted} {
		name := exchange.Arguments.Text(topology.ArgAlternateExchange)
		if alternate := t.site.Settled.Exchange(t.vhost, name); name != "" && alternate != nil {
			tap := &topology.Binding{Meta: t.Meta(), Exchange: name, Destination: catch.Name, RoutingKey: "#"}
			if taps = append(taps, tap); alternate.Type == topology.Direct {
				taps = append(taps, journal.Moved(journal.Moved(routes, journal.LeadingFrom, alternate.Ref()), journal.LeadingTo, catch.Ref())...)
			}
		}
	}
	if t.catching = len(taps) > 0; !t.catching {
		return nil
	}
	sorter := *t.wanted // the twin again, but open to publishing and with no alternate
	sorter.Name, sorter.Durable, sorter.AutoDelete, sorter.Internal = catch.Name, true, false, false
	sorter.Arguments = sorter.Arguments.Without(topology.ArgAlternateExchange)
	if err := write[topology.Object](ctx, t.Session, topology.Create, &sorter, catch); err != nil {
		return err
	}
	return cmp.Or(write(ctx, t.Session, topology.Create, journal.Moved(routes, journal.LeadingFrom, sorter.Ref())...), write(ctx, t.Session, topology.Create, taps...))
}

// strip hands all routing to the twin. A message that matches any binding
// reaches the twin too, so no queue misses one while the bindings go one by one.
func (t *twinned) strip(ctx context.Context) error {
	definition := t.site.Policies.On(t.exchange).Definition()
	detour := t.site.Outranking(t.Name(journal.Detour), "^"+regexp.QuoteMeta(t.Subject.Name)+"$",
		definition.With(topology.Table{topology.ArgAlternateExchange: topology.Text(t.Name(journal.Twin))}))
	detour.ApplyTo = "exchanges"
	if err := write(ctx, t.Session, topology.Create, detour); err != nil {
		return err
	}
	inbound, outbound, err := t.bindings(ctx, t.Subject)
	if err != nil {
		return err
	}
	// Bindings made since the twin was built join it first.
	if err := write(ctx, t.Session, topology.Create, journal.Moved(t.routes(outbound), journal.LeadingFrom, t.Journal())...); err != nil {
		return err
	}
	feeding := slices.Concat(inbound, outbound)
	return t.rebind(ctx, journal.Moved(feeding, journal.LeadingTo, t.Journal()), feeding)
}

func (t *twinned) bindings(ctx context.Context, exchange topology.Ref) (inbound, outbound []*topology.Binding, err error) {
	if inbound, err = t.Client.BindingsTo(ctx, exchange); err == nil {
		outbound, err = t.Client.BindingsFrom(ctx, exchange)
	}
	return inbound, outbound, err
}

// swap replaces the bare exchange. A publisher that meets the gap gets an error, never a confirm.
func (t *twinned) swap(ctx context.Context) error {
	if !differ(t.exchange, t.wanted) {
		return nil
	}
	outbound, err := t.Client.BindingsFrom(ctx, t.Journal())
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return err
	}
	if _, err := t.replace(ctx, t.exchange, t.wanted); err != nil {
		return err
	}
	t.exchange = t.wanted
	return write(ctx, t.Session, topology.Create, journal.Moved(t.routes(outbound), journal.LeadingTo, t.Journal())...)
}

// release gives the exchange, old or new, the twin's bindings, and removes the helpers.
func (t *twinned) release(ctx context.Context) error {
	if !t.standing {
		return nil
	}
	_, outbound, err := t.bindings(ctx, t.Journal())
	if err != nil {
		return err
	}
	routes := t.routes(outbound)
	if err := t.rebind(ctx, journal.Moved(t.routes(outbound), journal.LeadingTo, t.Journal()), nil); err != nil {
		return err
	}
	inbound, err := t.Client.BindingsTo(ctx, t.Journal())
	if err != nil {
		return err
	}
	upstream := slices.DeleteFunc(slices.Clone(inbound), func(binding *topology.Binding) bool { return binding.From() == t.Subject })
	if err := t.rebind(ctx, slices.Concat(routes, journal.Moved(upstream, journal.LeadingTo, t.Subject)), inbound); err != nil {
		return err
	}
	return inTurn(ctx, t.routeCaught, t.dismantle)
}

// routeCaught delivers the exchange's messages that went to its alternate for want of bindings.
// All else in the catch queue is a spare copy.
func (t *twinned) routeCaught(ctx context.Context) error {
	if !t.catching {
		return nil
	}
	taps, err := t.Client.BindingsTo(ctx, topology.QueueRef(t.vhost, t.Name(journal.Catch)))
	if err = cmp.Or(err, t.rebind(ctx, nil, taps)); err != nil {
		return err
	}
	carry := t.carry(t.Name(journal.Catch), true)
	out, err := t.newMover(t.Name(journal.Catch), true, func(delivery *amqp.Delivery) (confirm.Message, verdict) {
		if delivery.Exchange != t.Subject.Name {
			return confirm.Message{}, discard
		}
		message, _ := carry(delivery)
		return message, offer
	})
	if err != nil {
		return err
	}
	defer out.close()
	_, err = out.pass(ctx, everything)
	return err
}

func (t *twinned) dismantle(ctx context.Context) error {
	if err := write(ctx, t.Session, topology.Delete, (&journal.Unfinished{Subject: t.exchange}).Policies()...); err != nil {
		return err
	}
	t.standing, t.catching = false, false
	if err := sleep.For(ctx, inFlight); err != nil {
		return err
	}
	return write[topology.Object](ctx, t.Session, topology.Delete, t.Store(journal.Catch, topology.Classic), t.Fanout(journal.Catch), t.twin())
}
