package migrate

import (
	"cmp"
	"context"
	"errors"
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

const (
	// singles is how many messages are got one by one before a stretch pays: a short look then touches no others.
	singles = 16
	// heldAtMost bounds the skipped messages on one channel: the broker looks through them all for each acknowledgement.
	heldAtMost = 256
)

// browser goes through one queue.
type browser struct {
	*Session
	site    *Site
	queue   *topology.Queue
	choose  Chooser
	limited bool
	// movers stay open to the end, because each holds what it skipped. The last is at work.
	movers []*mover
	// seen counts the messages shown to choose, held those that the last mover skipped, and turned those sent to the end.
	total, seen, held, turned int
	done                      bool
}

// Browse shows choose the messages that are in queue now, the oldest first, until it says that it is done.
// It returns how many there were, and how many were sent back. Those that fail again join the end, and are not met.
func (s *Session) Browse(ctx context.Context, site *Site, queue *topology.Queue, choose Chooser) (total, sentBack int, err error) {
	b := &browser{Session: s, site: site, queue: queue, choose: choose}
	_, b.limited = site.DeliveryLimit(queue)
	err = b.run(ctx)
	for _, m := range b.movers {
		err = cmp.Or(err, m.flush())
		sentBack += int(m.copied.Load())
		m.close()
	}
	if replyCode(err) == amqp.AccessRefused {
		err = fmt.Errorf("%w; this needs the read permission on the queue, and to send messages back the write permission on amq.default", err)
	}
	return b.total, max(sentBack-b.turned, 0), err
}

func (b *browser) run(ctx context.Context) error {
	m, err := b.addMover()
	if err != nil {
		return err
	}
	m.progress.log, m.progress.title = b.Log.With("queue", b.queue.Name), "going through the messages"
	if b.total, err = m.waiting(false); err != nil {
		return err
	}
	// A stretch may take more than choose wants, which would spend their deliveries. It makes us a consumer too.
	inStretches := b.total > singles && !b.limited && !b.queue.AutoDelete && m.others == 0
	for taken := 1; taken > 0 && b.seen < b.total && !b.done && err == nil; {
		if inStretches && b.seen == singles {
			usage, err := b.Client.Usage(ctx, b.queue.Ref())
			if m.sizes.toCome = usage.Bytes; err != nil {
				return err
			}
		}
		taken = 0
		if left := b.total - b.seen; inStretches && b.seen >= singles {
			taken, err = m.takeStretch(ctx, min(left, 4*b.seen, m.sizes.window(left)))
		}
		if taken == 0 && err == nil { // only a get can tell that the queue has no more
			taken, err = m.takeOne(ctx)
		}
		if err == nil && b.held > heldAtMost && m.copied.Load() > 0 {
			m, err = b.relieve(m)
		}
	}
	return err
}

func (b *browser) addMover() (*mover, error) {
	m, err := b.newMover(b.queue.Name, true, b.route)
	if err == nil {
		b.movers, b.held = append(b.movers, m), 0
	}
	return m, err
}

// relieve hands the work of m to a new mover, if the broker allows another channel.
func (b *browser) relieve(m *mover) (*mover, error) {
	if err := m.flush(); err != nil {
		return m, err
	}
	next, err := b.addMover()
	if errors.Is(err, amqp.ErrChannelMax) {
		return m, nil
	} else if err == nil {
		m.pipeline.Close()
		next.sizes, next.progress = m.sizes, m.progress
	}
	return next, err
}

func (b *browser) route(delivery *amqp.Delivery) (confirm.Message, verdict) {
	if b.done {
		return confirm.Message{}, leave
	}
	b.seen++
	b.movers[len(b.movers)-1].progress.step(b.total - b.seen)
	origin := b.site.origin(delivery, b.queue.Name)
	var choice Choice
	if choice, b.done = b.choose(delivery, origin); choice == SendBack {
		publishing := b.republish(delivery)
		wire.ClearFailure(&publishing)
		return b.site.addressed(publishing, origin.Queue, origin.Key), forward
	} else if !b.limited {
		b.held++
		return confirm.Message{}, leave
	}
	b.turned++ // putting it back would spend a delivery, so a copy joins the end
	publishing := b.faithful(delivery)
	wire.RestoreExpiration(&publishing)
	return b.site.addressed(publishing, b.queue.Name, delivery.RoutingKey), forward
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
