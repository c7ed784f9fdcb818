package migrate

import (
	"context"
	"fmt"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// The management API shows a void value and the text "undefined" alike, and a decimal as a float.
// But it names each binding by a hash of its true arguments, so a trial binding tells whether a guess is right.

// valueProbe lets one trial run at a time.
type valueProbe struct{ sync.Mutex }

func (s *subject) bindingsTo(ctx context.Context, end topology.Ref) ([]*topology.Binding, error) {
	bindings, err := s.Client.BindingsTo(ctx, end)
	if err != nil {
		return nil, err
	}
	return bindings, s.makeExact(ctx, bindings)
}

func (s *subject) bindingsFrom(ctx context.Context, exchange topology.Ref) ([]*topology.Binding, error) {
	bindings, err := s.Client.BindingsFrom(ctx, exchange)
	if err != nil {
		return nil, err
	}
	return bindings, s.makeExact(ctx, bindings)
}

// makeExact gives each binding the arguments that the broker has for it, or refuses.
func (s *subject) makeExact(ctx context.Context, bindings []*topology.Binding) error {
	for _, binding := range bindings {
		guesses := guessesAt(binding.Arguments)
		if guesses == nil {
			continue
		}
		found, err := s.tryArguments(ctx, binding, guesses)
		if err != nil {
			return err
		}
		if found == nil {
			return &Refusal{s.Subject, fmt.Sprintf("its %s has an argument whose exact value the management API cannot show, so a copy might route otherwise; "+
				"bind it anew with plain values, or declare it in the file and remove the old one", binding.Ref())}
		}
		binding.Arguments = found
	}
	return nil
}

// guessesAt is nil for arguments that are shown as they are.
func guessesAt(shown topology.Table) []topology.Table {
	asVoid, asText, doubtful := topology.Table{}, topology.Table{}, false
	for key, value := range shown {
		asVoid[key], asText[key] = value, value
		if _, isFloat := value.(topology.Float); isFloat {
			doubtful = true
		} else if topology.Equal(value, topology.Void{}) {
			asVoid[key], asText[key], doubtful = topology.Void{}, topology.VoidAsShown, true
		}
	}
	if !doubtful {
		return nil
	}
	return []topology.Table{asVoid, asText}
}

// tryArguments binds a temporary exchange to the lock, so that both go when the run does.
func (s *subject) tryArguments(ctx context.Context, original *topology.Binding, guesses []topology.Table) (found topology.Table, err error) {
	s.values.Lock()
	defer s.values.Unlock()
	probe := &topology.Exchange{Meta: s.Meta(), Name: journal.ValueProbe, Type: topology.Fanout, AutoDelete: true, Internal: true}
	err = s.Use(func(channel *amqp.Channel) error {
		for _, guess := range guesses {
			trial := &topology.Binding{Meta: s.Meta(), Exchange: probe.Name, Destination: names.MigrationLock, RoutingKey: original.RoutingKey, Arguments: guess}
			for _, object := range []topology.Object{probe, trial} {
				if err := s.Client.WriteOn(ctx, channel, broker.Operation{Action: topology.Create, Object: object}); err != nil {
					return err
				}
			}
			made, err := s.Client.BindingsFrom(ctx, probe.Ref())
			if err != nil {
				return err
			}
			if slices.ContainsFunc(made, func(binding *topology.Binding) bool { return binding.PropertiesKey == original.PropertiesKey }) {
				found = guess
				break
			}
		}
		return channel.ExchangeDelete(probe.Name, false, false)
	})
	return found, err
}
