package migrate

import (
	"maps"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/messages"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

// carry sends messages through a fanout exchange, which keeps their routing
// keys. Their time to live runs only once they are home.
func (s *Session) carry(exchange string, home bool) messages.Route {
	return func(delivery *amqp.Delivery) (confirm.Message, messages.Verdict) {
		forgetExpiry(delivery)
		publishing := s.Faithful(delivery)
		if home {
			wire.RestoreExpiration(&publishing)
			s.renameQueues(publishing.Headers)
		}
		return confirm.Message{Exchange: exchange, Key: delivery.RoutingKey, Publishing: publishing}, messages.Forward
	}
}

// forgetExpiry undoes the dead-lettering of a message whose time ran out in the inflow queue.
func forgetExpiry(delivery *amqp.Delivery) {
	deaths, _ := delivery.Headers[messages.BrokerDeath].([]any)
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
	if delivery.Headers[messages.BrokerDeath] = deaths[1:]; len(deaths) == 1 {
		delete(delivery.Headers, messages.BrokerDeath)
	}
	for _, prefix := range [...]string{"x-first-death-", "x-last-death-"} {
		if delivery.Headers[prefix+"queue"] == queue {
			maps.DeleteFunc(delivery.Headers, func(name string, _ any) bool { return strings.HasPrefix(name, prefix) })
		}
	}
}

// renameQueues keeps a message's record of where it failed true, so that replay still finds that queue.
func (s *Session) renameQueues(headers amqp.Table) {
	if len(s.newNames) == 0 {
		return
	}
	rename := func(table amqp.Table, key string) {
		if old, _ := table[key].(string); s.newNames[old] != "" {
			table[key] = s.newNames[old]
		}
	}
	for _, key := range [...]string{wire.HeaderQueue, "x-first-death-queue", "x-last-death-queue"} {
		rename(headers, key)
	}
	for _, key := range [...]string{messages.BrokerDeath, wire.HeaderDeath} {
		deaths, _ := headers[key].([]any)
		for _, death := range deaths {
			record, _ := death.(amqp.Table)
			rename(record, "queue")
		}
	}
}
