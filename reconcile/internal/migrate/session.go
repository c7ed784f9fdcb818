package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

const (
	defaultPatience = time.Minute
	// inFlight is the time allowed for a message that was routed before a binding changed to reach its queue.
	inFlight = 150 * time.Millisecond
	// grace is how long a cancelled run may go on acknowledging what it has copied.
	grace = 3 * time.Second
)

// Options are what every use of a vhost needs.
type Options struct {
	Client   *broker.Client
	Operator topology.Operator
	// Patience is how long to go without progress. It defaults to a minute.
	Patience time.Duration
	Log      *slog.Logger
}

// Session is a pair of connections to one vhost. An alarm blocks all of a
// connection that publishes, so copies leave on one and all else uses the
// other. That one also holds the lock: without it, nothing can be acknowledged or deleted.
type Session struct {
	Options
	vhost            string
	control, publish *amqp.Connection
	// life ends with either connection.
	life context.Context
	end  context.CancelCauseFunc
}

// Open connects to vhost. The caller must Close the session.
func Open(ctx context.Context, options Options, vhost string) (*Session, error) {
	options.Patience, options.Log = cmp.Or(options.Patience, defaultPatience), options.Log.With("vhost", vhost)
	s := &Session{Options: options, vhost: vhost}
	s.life, s.end = context.WithCancelCause(context.Background())
	var dialling errgroup.Group
	dialling.Go(func() (err error) { s.control, err = s.dial(ctx); return err })
	dialling.Go(func() (err error) { s.publish, err = s.dial(ctx); return err })
	if err := dialling.Wait(); err != nil {
		s.Close()
		return nil, fmt.Errorf("moving messages needs the AMQP port; check AMQP_HOST and AMQP_PORT: %w", err)
	}
	return s, nil
}

func (s *Session) dial(ctx context.Context) (*amqp.Connection, error) {
	conn, err := s.Client.Dial(ctx, s.vhost)
	if err != nil {
		return nil, err
	}
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	go func() {
		if reason := <-closed; reason != nil {
			s.end(fmt.Errorf("lost the connection to the broker: %w", reason))
		}
	}()
	return conn, nil
}

// Close gives up the lock, and returns to their queues all messages that were not acknowledged.
func (s *Session) Close() {
	s.end(amqp.ErrClosed)
	var closing sync.WaitGroup
	for _, conn := range []*amqp.Connection{s.control, s.publish} {
		if conn != nil {
			closing.Go(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
		}
	}
	closing.Wait()
}

// During gives a context that ends with the session. The library's calls take
// none, so shortly after it ends the connections are closed under them.
func (s *Session) During(parent context.Context) (ctx context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(parent)
	unwatch := context.AfterFunc(s.life, func() { cancel(context.Cause(s.life)) })
	disarm := context.AfterFunc(ctx, func() { time.AfterFunc(grace, s.Close) })
	return ctx, func() {
		disarm()
		unwatch()
		cancel(nil)
	}
}

// Lock waits until this session alone may migrate in its vhost.
func (s *Session) Lock(ctx context.Context) error {
	ctx, done := s.During(ctx)
	defer done()
	for {
		err := s.use(func(channel *amqp.Channel) error {
			_, err := channel.QueueDeclare(wire.MigrationLock, false, false, true, false, amqp.Table{topology.ArgQueueType: string(topology.Classic)})
			return err
		})
		if err == nil {
			return nil
		} else if replyCode(err) != amqp.ResourceLocked {
			return fmt.Errorf("take the migration lock, which like all helpers needs every permission on %s*: %w", wire.MigrationPrefix, err)
		}
		if err := cmp.Or(sleep.For(ctx, broker.LockPoll), s.Client.AwaitUnlocked(ctx, s.vhost)); err != nil {
			return err
		}
	}
}

// bounded ends the session under a call that hangs, as one to a queue without a leader can.
func (s *Session) bounded(call func() error) error {
	limit := max(s.Patience, defaultPatience)
	hung := time.AfterFunc(limit, func() {
		s.end(fmt.Errorf("the broker did not answer within %s", limit))
		s.Close()
	})
	defer hung.Stop()
	if err := call(); err != nil {
		return cmp.Or(context.Cause(s.life), err)
	}
	return nil
}

// use lends work a channel of its own, because a refusal closes it.
func (s *Session) use(work func(*amqp.Channel) error) error {
	return s.bounded(func() error {
		channel, err := s.control.Channel()
		if err != nil {
			return err
		}
		defer channel.Close()
		return work(channel)
	})
}

// write makes or deletes objects, in order. Each write is a step, after which the run may end.
func write[T topology.Object](ctx context.Context, s *Session, action topology.Action, objects ...T) error {
	operations := make([]broker.Operation, len(objects))
	for i, object := range objects {
		operations[i] = broker.Operation{Action: action, Object: object}
	}
	const many = 24
	if len(objects) > many { // only bindings come in such numbers, and their order is free
		return s.Client.Write(ctx, operations, s.stepped)
	}
	return s.perform(ctx, operations...)
}

func (s *Session) perform(ctx context.Context, operations ...broker.Operation) error {
	if len(operations) == 0 {
		return nil
	}
	return s.use(func(channel *amqp.Channel) error {
		for _, operation := range operations {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			if err := s.Client.WriteOn(ctx, channel, operation); err != nil {
				return err
			}
			s.stepped(operation)
		}
		return nil
	})
}

func (s *Session) stepped(operation broker.Operation) {
	s.Log.Debug("migration step", "done", operation.String())
}

// rebind makes some bindings and then deletes others, and lets the messages in flight arrive after each.
func (s *Session) rebind(ctx context.Context, made, deleted []*topology.Binding) error {
	for _, batch := range []struct {
		action   topology.Action
		bindings []*topology.Binding
	}{{topology.Create, made}, {topology.Delete, deleted}} {
		if len(batch.bindings) == 0 {
			continue
		}
		if err := write(ctx, s, batch.action, batch.bindings...); err != nil {
			return err
		}
		if err := sleep.For(ctx, inFlight); err != nil {
			return err
		}
	}
	return nil
}

// replace keeps the time without the object short, and does not stop halfway for a signal.
// It counts the messages that went with a queue.
func (s *Session) replace(ctx context.Context, old, fresh topology.Object) (lost int, err error) {
	err = s.use(func(channel *amqp.Channel) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		deletion, creation := broker.Operation{Action: topology.Delete, Object: old}, broker.Operation{Action: topology.Create, Object: fresh}
		var err error
		if queue, ok := old.(*topology.Queue); ok { // consumers may stay, which an Operation's guard would refuse
			lost, err = channel.QueueDelete(queue.Name, false, queue.Type == topology.Classic, false)
			if replyCode(err) == amqp.PreconditionFailed {
				return errNotEmpty
			}
		} else {
			err = s.Client.WriteOn(ctx, channel, deletion)
		}
		if err != nil {
			return err
		}
		s.stepped(deletion)
		if err = s.Client.WriteOn(ctx, channel, creation); replyCode(err) == amqp.PreconditionFailed {
			return fmt.Errorf("%w; a client seems to have declared it the old way meanwhile, and must stop doing so", err)
		} else if err == nil {
			s.stepped(creation)
		}
		return err
	})
	return lost, err
}

var errNotEmpty = errors.New("a message arrived at the last moment")

func (s *Session) count(channel *amqp.Channel, queue string) (state amqp.Queue, err error) {
	err = s.bounded(func() error {
		state, err = broker.Count(channel, &topology.Queue{Name: queue})
		return err
	})
	return state, err
}

func (s *Session) look(queue string) (state amqp.Queue, err error) {
	err = s.use(func(channel *amqp.Channel) error {
		state, err = s.count(channel, queue)
		return err
	})
	return state, err
}

func replyCode(err error) int {
	if reply, ok := errors.AsType[*amqp.Error](err); ok {
		return reply.Code
	}
	return 0
}

// inTurn runs steps until one fails.
func inTurn(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
