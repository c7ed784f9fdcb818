// Package messages takes messages from queues and publishes copies: the mover, and on top of it peek and replay.
package messages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const (
	defaultPatience = time.Minute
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
// connection that publishes, so copies leave on one and all else uses the other.
type Session struct {
	Options
	VHost            string
	control, publish *amqp.Connection
	spare            *channelPool
	budget           *budget
	// life ends with either connection.
	life context.Context
	end  context.CancelCauseFunc
}

// Open connects to vhost. The caller must Close the session, and must first make sure
// that the AMQP port leads to the same broker as the management URL: by Prove, or in a way of its own.
func Open(ctx context.Context, options Options, vhost string) (*Session, error) {
	options.Patience, options.Log = cmp.Or(options.Patience, defaultPatience), options.Log.With("vhost", vhost)
	s := &Session{Options: options, VHost: vhost}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.budget = newBudget(s.life)
	var dialling errgroup.Group
	dialling.Go(func() (err error) { s.control, err = s.dial(ctx, s.budget.throttle); return err })
	dialling.Go(func() (err error) { s.publish, err = s.dial(ctx, nil); return err })
	if err := dialling.Wait(); err != nil {
		s.Close()
		return nil, unreachable(err)
	}
	s.spare = newChannelPool(s.control, 1)
	return s, nil
}

func unreachable(cause error) error {
	if ReplyCode(cause) != 0 { // the broker answered, so the address is right
		return fmt.Errorf("the broker refused a step over AMQP: %w", cause)
	}
	return fmt.Errorf("moving messages needs the AMQP port; check AMQP_HOST and AMQP_PORT: %w", cause)
}

func (s *Session) dial(ctx context.Context, wrap func(net.Conn) net.Conn) (*amqp.Connection, error) {
	conn, err := s.Client.Dial(ctx, s.VHost, wrap)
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

// Prove fails unless the session is on the broker behind the management URL.
func (s *Session) Prove(ctx context.Context) error {
	if err := s.Client.Prove(ctx, s.control, s.VHost); err != nil {
		return unreachable(err)
	}
	return nil
}

// Close returns to their queues all messages that were not acknowledged.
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

// bounded ends the session under a call that hangs, as one to a queue without a leader can.
func (s *Session) bounded(call func() error) error {
	limit := max(s.Patience, defaultPatience)
	hung := time.AfterFunc(limit, func() {
		s.end(fmt.Errorf("the broker did not answer within %s", limit))
		s.Close()
	})
	defer hung.Stop()
	s.budget.calls.Add(1)
	defer s.budget.calls.Add(-1)
	if err := call(); err != nil {
		return cmp.Or(context.Cause(s.life), err)
	}
	return nil
}

// Use lends work a channel of its own, because a refusal closes it.
func (s *Session) Use(work func(*amqp.Channel) error) error {
	defer s.spare.takeTurn()()
	return s.bounded(func() error { return s.spare.use(work) })
}

func (s *Session) count(channel *amqp.Channel, queue string) (state amqp.Queue, err error) {
	err = s.bounded(func() error {
		state, err = broker.Count(channel, &topology.Queue{Name: queue})
		return err
	})
	return state, err
}

// Look counts a queue's ready messages and its consumers.
func (s *Session) Look(queue string) (state amqp.Queue, err error) {
	err = s.Use(func(channel *amqp.Channel) error {
		state, err = s.count(channel, queue)
		return err
	})
	return state, err
}

// Step logs what has just been done. A run may end after any step.
func (s *Session) Step(done string) { s.Log.Debug("migration step", "done", done) }

// ReplyCode is that of the broker's refusal, or 0.
func ReplyCode(err error) int {
	if reply, ok := errors.AsType[*amqp.Error](err); ok {
		return reply.Code
	}
	return 0
}
