package migrate

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	"github.com/sphere-rabbitmq/sprmq/runtime/confirm"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

// Choice is what a reader wants done with a message.
type Choice int

// The choices.
const (
	// Skip leaves the message in its queue.
	Skip Choice = iota
	// SendBack returns it to the queue that it failed in, with all its retries.
	SendBack
)

// Chooser judges one message, and says whether it has seen enough.
type Chooser func(*amqp.Delivery, wire.Origin) (choice Choice, done bool)

// DeliveryLimit is how often queue lets a message be put back before it drops it.
func (s *Site) DeliveryLimit(queue *topology.Queue) (limit int64, limited bool) {
	if queue.Type != topology.Quorum {
		return 0, false
	}
	const defaultLimit, asGoodAsNone = 20, 1_000_000
	before4 := strings.HasPrefix(s.live.Server.Version, "3.")
	values := s.values(queue, topology.ArgDeliveryLimit)
	if len(values) == 0 && !before4 {
		return defaultLimit, true
	}
	limit = asGoodAsNone
	for _, value := range values {
		if number, ok := value.(topology.Int); ok && (number >= 0 || before4) {
			limit = min(limit, int64(number))
		}
	}
	return limit, limit < asGoodAsNone
}

// origin also knows a dead letter of the .NET sprmq, which tells its queue by its routing key alone.
func (s *Site) origin(delivery *amqp.Delivery, queue string) wire.Origin {
	origin := wire.ReadOrigin(delivery)
	if delivery.Headers[wire.HeaderQueue] == nil && origin.Queue != delivery.RoutingKey && queue == wire.DeadLetterQueue(delivery.RoutingKey) {
		origin.Failure = wire.Failure{Queue: delivery.RoutingKey}
	}
	return origin
}

// Browse shows choose the messages that are in queue now, the oldest first, until it says that it is done.
// It returns how many there were, and how many were sent back. Those that fail again join the end, and are not met.
func (s *Session) Browse(ctx context.Context, site *Site, queue *topology.Queue, choose Chooser) (total, sentBack int, err error) {
	_, limited := site.DeliveryLimit(queue)
	done, turned := false, 0
	m, err := s.newMover(queue.Name, true, func(delivery *amqp.Delivery) (confirm.Message, verdict) {
		origin := site.origin(delivery, queue.Name)
		var choice Choice
		if choice, done = choose(delivery, origin); choice == SendBack {
			publishing := s.republish(delivery)
			wire.ClearFailure(&publishing)
			return site.addressed(publishing, origin.Queue, origin.Key), forward
		} else if !limited {
			return confirm.Message{}, leave
		}
		turned++ // putting it back would spend a delivery, so a copy joins the end
		publishing := s.faithful(delivery)
		wire.RestoreExpiration(&publishing)
		return site.addressed(publishing, queue.Name, delivery.RoutingKey), forward
	})
	if err != nil {
		return 0, 0, err
	}
	defer m.close()
	m.progress.log, m.progress.title = s.Log.With("queue", queue.Name), "going through the messages"
	total, err = m.waiting(false)
	for left := total; err == nil && left > 0 && !done; left-- {
		var delivery *amqp.Delivery
		if delivery, err = m.next(ctx); delivery == nil {
			break
		}
		m.progress.step(left - 1)
		err = m.take(ctx, delivery)
	}
	if err = cmp.Or(err, m.flush()); replyCode(err) == amqp.AccessRefused {
		err = fmt.Errorf("%w; this needs the read permission on the queue, and to send messages back the write permission on amq.default", err)
	}
	return total, max(int(m.copied.Load())-turned, 0), err
}

// addressed leads through the default exchange to queue alone. BCC does the
// routing, so that the message keeps its key, unless another queue has that name.
func (s *Site) addressed(publishing amqp.Publishing, queue, key string) confirm.Message {
	delete(publishing.Headers, "CC")
	if s.live.Queue(s.vhost, key) != nil || strings.HasPrefix(key, "amq.") {
		return confirm.Message{Key: queue, Publishing: publishing}
	}
	publishing.Headers["BCC"] = []any{queue}
	return confirm.Message{Key: key, Publishing: publishing}
}
