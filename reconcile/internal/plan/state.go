package plan

import (
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/routing"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// state is the broker before a plan or after it, with the ways that messages take.
type state struct {
	*topology.Topology
	router *routing.Router
	// inbound lists the bindings that lead to each queue and exchange.
	inbound map[topology.Ref][]*topology.Binding
	// fallsBackOn lists, for each exchange, the queues that may dead-letter to it and the exchanges whose alternate it may be.
	fallsBackOn map[topology.Ref][]topology.Ref
	downstreams map[topology.Ref]way
}

func newState(t *topology.Topology, policies *effective.Policies) *state {
	s := &state{
		Topology: t, router: routing.NewRouterUnder(t, policies),
		inbound: map[topology.Ref][]*topology.Binding{}, fallsBackOn: map[topology.Ref][]topology.Ref{}, downstreams: map[topology.Ref]way{},
	}
	for binding := range topology.All[*topology.Binding](t) {
		s.inbound[binding.To()] = append(s.inbound[binding.To()], binding)
	}
	for _, end := range ends(t) {
		ref := end.Ref()
		for _, inForce := range policies.On(end).Cases() {
			if name := inForce.Get(fallbackKey(ref)).Text(); name != "" {
				exchange := topology.ExchangeRef(ref.VHost, name)
				s.fallsBackOn[exchange] = append(s.fallsBackOn[exchange], ref)
			}
		}
	}
	return s
}

// ends lists the queues and exchanges of t, and the exchanges that every vhost has: policies apply to those too.
func ends(t *topology.Topology) (ends []topology.Object) {
	for _, object := range t.Objects() {
		switch object := object.(type) {
		case *topology.Queue, *topology.Exchange:
			ends = append(ends, object)
		case *topology.VHost:
			for _, name := range topology.BuiltinExchanges() {
				ends = append(ends, t.Exchange(object.Name, name))
			}
		}
	}
	return ends
}

// fallbackKey names the exchange that takes what a queue or an exchange cannot place.
func fallbackKey(end topology.Ref) string {
	if end.Kind == topology.KindQueue {
		return topology.ArgDeadLetterExchange
	}
	return topology.ArgAlternateExchange
}

// way is where some messages go.
type way struct {
	// through holds every exchange, binding and queue that they meet.
	through []topology.Ref
	queues  []topology.Ref
}

// fallbackWay follows the dead letters of a queue, or the unroutable messages of an exchange. It is false where they have no exchange.
func (s *state) fallbackWay(end topology.Object) (way, bool) {
	ref, inForce := end.Ref(), s.router.On(end)
	exchange, key := inForce.Get(fallbackKey(ref)), inForce.Get(topology.ArgDeadLetterRoutingKey)
	if exchange.Value == nil {
		return way{}, false
	}
	anyKey := s.downstream(topology.ExchangeRef(ref.VHost, exchange.Text()))
	if ref.Kind != topology.KindQueue || key.Value == nil {
		return anyKey, true
	}
	route := s.router.Route(ref.VHost, routing.Message{Exchange: exchange.Text(), RoutingKey: key.Text()})
	var w way
	for _, stop := range route.Stops {
		if stop.Unknown != "" || stop.Type == topology.Headers { // the key does not decide
			return anyKey, true
		}
		w.through = append(append(w.through, topology.ExchangeRef(ref.VHost, stop.Exchange)), stop.Matches...)
	}
	for _, name := range route.Queues {
		w.queues = append(w.queues, topology.QueueRef(ref.VHost, name))
	}
	w.through = append(w.through, w.queues...)
	return w, true
}

// catchesDeadLetters reports whether a queue's dead letters reach another queue. Without a dead-letter
// key each keeps its own, so the keys of the queue's bindings stand for those.
func (s *state) catchesDeadLetters(queue *topology.Queue) bool {
	inForce := s.router.On(queue)
	exchange := inForce.Get(topology.ArgDeadLetterExchange)
	var keys []string
	for _, binding := range s.inbound[queue.Ref()] {
		keys = append(keys, binding.RoutingKey)
	}
	if key := inForce.Get(topology.ArgDeadLetterRoutingKey); key.Value != nil {
		keys = []string{key.Text()}
	} else if len(keys) == 0 {
		keys = []string{queue.Name}
	}
	strays := func(key string) bool {
		route := s.router.Route(queue.VHost, routing.Message{Exchange: exchange.Text(), RoutingKey: key})
		return !slices.ContainsFunc(route.Queues, func(name string) bool { return name != queue.Name })
	}
	return exchange.Value != nil && !slices.ContainsFunc(keys, strays)
}

// downstream is all that a message with any key can meet after it has entered an exchange.
func (s *state) downstream(start topology.Ref) way {
	if known, found := s.downstreams[start]; found {
		return known
	}
	var w way
	seen := map[topology.Ref]bool{}
	for pending := []topology.Ref{start}; len(pending) > 0; pending = pending[1:] {
		next := pending[0]
		if seen[next] {
			continue
		}
		seen[next] = true
		w.through = append(w.through, next)
		if next.Kind == topology.KindQueue {
			w.queues = append(w.queues, next)
			continue
		}
		for _, binding := range s.router.Bindings(next.VHost, next.Name) {
			w.through = append(w.through, binding.Ref())
			pending = append(pending, binding.To())
		}
		if exchange := s.Exchange(next.VHost, next.Name); exchange != nil {
			if alternate := s.router.On(exchange).Get(topology.ArgAlternateExchange).Text(); alternate != "" {
				pending = append(pending, topology.ExchangeRef(next.VHost, alternate))
			}
		}
	}
	s.downstreams[start] = w
	return w
}
