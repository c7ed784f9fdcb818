package messages

import (
	"crypto/rand"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
)

// addressed leads to queue alone, and keeps the message's key.
func (b *browser) addressed(publishing amqp.Publishing, queue, key string) confirm.Message {
	delete(publishing.Headers, "CC")
	if exchange := b.wayTo(queue); exchange != "" {
		return confirm.Message{Exchange: exchange, Key: key, Publishing: publishing}
	}
	// On the default exchange BCC does the routing, unless another queue has the key for its name.
	if b.site.Live.Queue(b.source.VHost, key) != nil || strings.HasPrefix(key, "amq.") {
		return confirm.Message{Key: queue, Publishing: publishing}
	}
	publishing.Headers["BCC"] = []any{queue}
	return confirm.Message{Key: key, Publishing: publishing}
}

// wayTo binds a fanout exchange to queue, because a publish on the default exchange would count as evidence
// against later migrations. A user who may not make one gets the default exchange all the same.
func (b *browser) wayTo(queue string) string {
	exchange, tried := b.ways[queue]
	if tried {
		return exchange
	}
	exchange = journal.Prefix + journal.Replay + "-" + rand.Text()
	err := b.session.Use(func(channel *amqp.Channel) error {
		if err := channel.ExchangeDeclare(exchange, amqp.ExchangeFanout, false, true, false, false, nil); err != nil {
			return err
		}
		return channel.QueueBind(queue, "", exchange, false, nil)
	})
	if err != nil {
		b.closeWay(exchange)
		exchange = ""
	}
	b.ways[queue] = exchange
	return exchange
}

func (b *browser) closeWays() {
	for _, exchange := range b.ways {
		if exchange != "" {
			b.closeWay(exchange)
		}
	}
}

// closeWay may fail: such an exchange gets no message, shows in no plan, and goes at the broker's next start.
func (b *browser) closeWay(exchange string) {
	_ = b.session.Use(func(channel *amqp.Channel) error { return channel.ExchangeDelete(exchange, false, false) })
}
