package migrate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/messages"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Session may migrate in one vhost. Its lock lives as long as the connection that acknowledges and deletes.
type Session struct {
	*messages.Session
	// movers is how many the broker's limits on channels allow at once.
	movers int
	// newNames maps the old name of each renamed queue to its new one.
	newNames map[string]string
	ripening ripening
	values   valueProbe
}

// Refusal stops a migration that cannot work. Its subject is as it was.
type Refusal struct {
	// Subject is the vhost where no migration in it can work.
	Subject topology.Ref
	Reason  string
}

func (r *Refusal) Error() string {
	if r.Subject.Kind == topology.KindVHost {
		return fmt.Sprintf("nothing in %s can be replaced: %s", r.Subject, r.Reason)
	}
	return fmt.Sprintf("%s was not replaced: %s", r.Subject, r.Reason)
}

// IsRefusal reports whether err holds a Refusal.
func IsRefusal(err error) bool { return errors.As(err, new(*Refusal)) }

// Open waits until the session alone may migrate in vhost. The caller must Close it.
func Open(ctx context.Context, options messages.Options, vhost string) (*Session, error) {
	opened, err := messages.Open(ctx, options, vhost)
	if err != nil {
		return nil, err
	}
	s := &Session{Session: opened}
	if s.movers, err = s.ShareChannels(ctx); err == nil {
		err = s.lock(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// lock also proves that the AMQP port leads to the broker behind the management URL, which must show this very lock.
func (s *Session) lock(ctx context.Context) error {
	ctx, done := s.During(ctx)
	defer done()
	arguments := topology.Table{topology.ArgQueueType: topology.Text(topology.Classic), broker.ArgMark: topology.Text(rand.Text())}
	for {
		err := s.Use(func(channel *amqp.Channel) error {
			_, err := channel.QueueDeclare(names.MigrationLock, false, false, true, false, broker.AMQPTable(arguments))
			return err
		})
		switch messages.ReplyCode(err) {
		case amqp.ResourceLocked:
		case amqp.AccessRefused:
			return &Refusal{topology.VHostRef(s.VHost), fmt.Sprintf("user %q needs the configure, write and read permissions on %s*, for the helpers", s.Operator.Name, names.MigrationPrefix)}
		case amqp.PreconditionFailed:
			return &Refusal{topology.VHostRef(s.VHost), fmt.Sprintf("the broker refused the lock, which is a queue; raise the vhost's max-queues (%s)", err)}
		default:
			if err != nil {
				return fmt.Errorf("take the migration lock: %w", err)
			}
			if err := s.Client.AwaitMark(ctx, topology.QueueRef(s.VHost, names.MigrationLock), arguments[broker.ArgMark]); err != nil {
				return fmt.Errorf("moving messages needs the AMQP port; check AMQP_HOST and AMQP_PORT: %w", err)
			}
			return nil
		}
		if err := cmp.Or(sleep.For(ctx, broker.LockPoll), s.Client.AwaitUnlocked(ctx, s.VHost)); err != nil {
			return err
		}
	}
}

// missingRight turns the broker's denial, which names the right, into a Refusal.
func (s *Session) missingRight(subject topology.Ref, err error) error {
	if denial, ok := errors.AsType[*amqp.Error](err); ok && denial.Code == amqp.AccessRefused {
		return &Refusal{subject, fmt.Sprintf("user %q lacks a permission: %s", s.Operator.Name, denial.Reason)}
	}
	return err
}
