package migrate

import (
	"maps"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

const brokerDeath = "x-death"

// republish keeps a foreign user id in its place where the broker lets this user send one.
func (s *Session) republish(delivery *amqp.Delivery) amqp.Publishing {
	if slices.Contains(s.Operator.Tags, "impersonator") {
		return wire.Republish(delivery, delivery.UserId)
	}
	return wire.Republish(delivery, s.Operator.Name)
}

// faithful is a copy that ends in the queue that it came from. There CC and
// x-death mean what they meant before, so they keep their names.
func (s *Session) faithful(delivery *amqp.Delivery) amqp.Publishing {
	publishing := s.republish(delivery)
	for _, name := range [...]string{"CC", wire.HeaderCC, brokerDeath, wire.HeaderDeath} {
		if value, ok := delivery.Headers[name]; ok {
			publishing.Headers[name] = value
		} else {
			delete(publishing.Headers, name)
		}
	}
	return publishing
}

// carry sends messages through a fanout exchange, which keeps their routing
// keys. Their time to live runs only once they are home.
func (s *Session) carry(exchange string, home bool) func(*amqp.Delivery) (confirm.Message, verdict) {
	return func(delivery *amqp.Delivery) (confirm.Message, verdict) {
		forgetExpiry(delivery)
		publishing := s.faithful(delivery)
		if home {
			wire.RestoreExpiration(&publishing)
		}
		return confirm.Message{Exchange: exchange, Key: delivery.RoutingKey, Publishing: publishing}, forward
	}
}

// forgetExpiry undoes the dead-lettering of a message whose time ran out in the inflow queue.
func forgetExpiry(delivery *amqp.Delivery) {
	deaths, _ := delivery.Headers[brokerDeath].([]any)
	if len(deaths) == 0 {
		return
	}
	latest, _ := deaths[0].(amqp.Table)
	queue, _ := latest["queue"].(string)
	if !journal.IsHelper(queue) {
		return
	}
	delivery.Exchange, _ = latest["exchange"].(string)
	delivery.Expiration, _ = latest["original-expiration"].(string)
	if delivery.Headers[brokerDeath] = deaths[1:]; len(deaths) == 1 {
		delete(delivery.Headers, brokerDeath)
	}
	for _, prefix := range [...]string{"x-first-death-", "x-last-death-"} {
		if delivery.Headers[prefix+"queue"] == queue {
			maps.DeleteFunc(delivery.Headers, func(name string, _ any) bool { return strings.HasPrefix(name, prefix) })
		}
	}
}
