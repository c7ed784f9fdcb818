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
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/messages"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// twinned is an exchange whose routing a twin takes over. While the exchange
// has no bindings, a policy makes the twin its alternate exchange.
type twinned struct {
	*subject
	exchange, wanted *topology.Exchange
	// ownTwin is set while the twin is one that this run made, and stripped once the exchange may have lost bindings to it.
	ownTwin, stripped bool
}

func (s *Session) twinned(site *rules.Site, job *Job) *twinned {
	t := &twinned{subject: s.subject(site, job), wanted: job.To.(*topology.Exchange), stripped: site.Unfinished[job.Subject] != nil}
	t.exchange = t.current().(*topology.Exchange)
	return t
}

func (t *twinned) differs() bool { return rules.Differ(t.exchange, t.wanted) }

func (t *twinned) twin() *topology.Exchange {
	twin := *t.wanted
	twin.Name, twin.Durable, twin.AutoDelete, twin.Internal = t.Name(journal.Twin), true, false, true
	twin.Arguments = t.wanted.Arguments.With(journal.Record(t.exchange))
	if alternate, set := t.site.Text(t.wanted, topology.ArgAlternateExchange); set {
		twin.Arguments[topology.ArgAlternateExchange] = topology.Text(alternate)
	}
	return &twin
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
	outbound, err := t.bindingsFrom(ctx, t.Subject)
	if err != nil {
		return err
	}
	if err := t.create(ctx, t.twin()); err != nil {
		return t.missingRight(t.Subject, err)
	}
	t.ownTwin = true
	if err := t.shield(ctx); err != nil {
		return err
	}
	routes := t.routes(outbound)
	err = t.bind(ctx, topology.Create, journal.Moved(routes, journal.LeadingFrom, t.Journal()))
	if messages.ReplyCode(err) == amqp.PreconditionFailed {
		return &Refusal{t.Subject, "the new type does not take its bindings: " + err.Error()}
	} else if err == nil {
		err = t.buildCatch(ctx, routes)
	}
	t.job.Bind = nil // the twin has them now, and a gate may yet take them over
	return t.missingRight(t.Subject, err)
}

// buildCatch serves an exchange with an alternate-exchange argument, which no
// policy can override. What goes there for want of bindings is copied to a queue, to be routed later.
func (t *twinned) buildCatch(ctx context.Context, routes []*topology.Binding) error {
	catch := t.Store(journal.Catch, topology.Classic)
	var taps []*topology.Binding
	for _, exchange := range []*topology.Exchange{t.exchange, t.wanted} {
		name := exchange.Arguments.Text(topology.ArgAlternateExchange)
		if alternate := t.site.Settled.Exchange(t.VHost, name); name != "" && alternate != nil {
			tap := &topology.Binding{Meta: t.Meta(), Exchange: name, Destination: catch.Name, RoutingKey: "#"}
			if taps = append(taps, tap); alternate.Type == topology.Direct {
				taps = append(taps, journal.Moved(journal.Moved(routes, journal.LeadingFrom, alternate.Ref()), journal.LeadingTo, catch.Ref())...)
			}
		}
	}
	if len(taps) == 0 {
		return nil
	}
	sorter := *t.wanted // the twin again, but open to publishing and with no alternate
	sorter.Name, sorter.Durable, sorter.AutoDelete, sorter.Internal = catch.Name, true, false, false
	sorter.Arguments = sorter.Arguments.Without(topology.ArgAlternateExchange)
	if err := t.create(ctx, &sorter, catch); err != nil {
		return err
	}
	return cmp.Or(t.bind(ctx, topology.Create, journal.Moved(routes, journal.LeadingFrom, sorter.Ref())), t.bind(ctx, topology.Create, taps))
}

// strip hands all routing to the twin. A message that matches any binding
// reaches the twin too, so no queue misses one while the bindings go one by one.
func (t *twinned) strip(ctx context.Context) error {
	inbound, outbound, err := t.bindings(ctx, t.Subject)
	if err != nil {
		return err
	}
	t.stripped = true
	definition := t.site.Policies.On(t.exchange).Definition()
	detour := t.site.Outranking(t.Name(journal.Detour), "^"+regexp.QuoteMeta(t.Subject.Name)+"$",
		definition.With(topology.Table{topology.ArgAlternateExchange: topology.Text(t.Name(journal.Twin))}))
	detour.ApplyTo = "exchanges"
	if err := t.create(ctx, detour); err != nil {
		return err
	}
	// Bindings made since the twin was built join it first.
	if err := t.bind(ctx, topology.Create, journal.Moved(t.routes(outbound), journal.LeadingFrom, t.Journal())); err != nil {
		return err
	}
	feeding := slices.Concat(inbound, outbound)
	return t.rebind(ctx, journal.Moved(feeding, journal.LeadingTo, t.Journal()), feeding)
}

func (t *twinned) bindings(ctx context.Context, exchange topology.Ref) (inbound, outbound []*topology.Binding, err error) {
	if inbound, err = t.bindingsTo(ctx, exchange); err == nil {
		outbound, err = t.bindingsFrom(ctx, exchange)
	}
	return inbound, outbound, err
}

// swap strips the exchange and replaces it. A publisher that meets the gap gets an error, never a confirm.
func (t *twinned) swap(ctx context.Context) error {
	if err := t.strip(ctx); err != nil {
		return err
	}
	outbound, err := t.bindingsFrom(ctx, t.Journal())
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return err
	}
	if _, err := t.replace(ctx, t.exchange, t.wanted); err != nil {
		return err
	}
	t.exchange = t.wanted
	return t.bind(ctx, topology.Create, journal.Moved(t.routes(outbound), journal.LeadingTo, t.Journal()))
}

// unwind gives the exchange, old or new, the twin's bindings, and removes the helpers. With last, no other twin follows.
func (t *twinned) unwind(ctx context.Context, last bool) error {
	if t.stripped {
		if err := t.restoreBindings(ctx); err != nil {
			return err
		}
		if err := t.routeCaught(ctx); err != nil {
			return err
		}
	}
	if err := t.delete(ctx, t.Policy(journal.Shield), t.Policy(journal.Detour)); err != nil {
		return err
	}
	if err := sleep.For(ctx, inFlight); err != nil {
		return err
	}
	if err := t.delete(ctx, t.Store(journal.Catch, topology.Classic), t.Fanout(journal.Catch)); err != nil {
		return err
	}
	if last {
		if err := t.leaveWave(ctx); err != nil {
			return err
		}
	}
	t.ownTwin, t.stripped = false, false
	return t.delete(ctx, t.twin())
}

func (t *twinned) restoreBindings(ctx context.Context) error {
	_, outbound, err := t.bindings(ctx, t.Journal())
	if err != nil {
		return err
	}
	routes := t.routes(outbound)
	if err := t.rebind(ctx, journal.Moved(t.routes(outbound), journal.LeadingTo, t.Journal()), nil); err != nil {
		return err
	}
	inbound, err := t.bindingsTo(ctx, t.Journal())
	if err != nil {
		return err
	}
	upstream := slices.DeleteFunc(slices.Clone(inbound), func(binding *topology.Binding) bool { return binding.From() == t.Subject })
	return t.rebind(ctx, slices.Concat(routes, journal.Moved(upstream, journal.LeadingTo, t.Subject)), inbound)
}

// routeCaught delivers the exchange's messages that went to its alternate for want of bindings.
// All else in the catch queue is a spare copy.
func (t *twinned) routeCaught(ctx context.Context) error {
	if !t.parts.Has(t.Store(journal.Catch, topology.Classic)) {
		return nil
	}
	taps, err := t.bindingsTo(ctx, topology.QueueRef(t.VHost, t.Name(journal.Catch)))
	if err = cmp.Or(err, t.rebind(ctx, nil, taps)); err != nil {
		return err
	}
	carry := t.carry(t.Name(journal.Catch), true)
	route := func(delivery *amqp.Delivery) (confirm.Message, messages.Verdict) {
		if delivery.Exchange != t.Subject.Name {
			return confirm.Message{}, messages.Discard
		}
		message, _ := carry(delivery)
		return message, messages.Offer
	}
	out, err := t.NewMover(messages.Move{Queue: t.Name(journal.Catch), Route: route, Poll: true, Title: "routing what the alternate exchange got", Subject: t.Name(journal.Catch)})
	if err != nil {
		return err
	}
	defer out.Close()
	_, err = out.Pass(ctx, messages.Everything)
	return err
}
