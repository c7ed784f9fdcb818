package messages

import (
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

// BrokerDeath is the header in which the broker records each dead-lettering.
const BrokerDeath = "x-death"

// republish keeps a foreign user id in its place where the broker lets this user send one.
func (s *Session) republish(delivery *amqp.Delivery) amqp.Publishing {
	if slices.Contains(s.Operator.Tags, "impersonator") {
		return wire.Republish(delivery, delivery.UserId)
	}
	return wire.Republish(delivery, s.Operator.Name)
}

// Faithful is a copy that ends in the queue that it came from. There CC and
// x-death mean what they meant before, so they keep their names.
func (s *Session) Faithful(delivery *amqp.Delivery) amqp.Publishing {
	publishing := s.republish(delivery)
	for _, name := range [...]string{"CC", wire.HeaderCC, BrokerDeath, wire.HeaderDeath} {
		if value, ok := delivery.Headers[name]; ok {
			publishing.Headers[name] = value
		} else {
			delete(publishing.Headers, name)
		}
	}
	return publishing
}
