package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/messages"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// inFlight is the time allowed for a message that was routed before a binding changed to reach its queue.
// The broker offers no evidence of that.
const inFlight = 150 * time.Millisecond

// subject is what a queue and an exchange in migration have in common. Every write goes through it, so that parts stays true.
type subject struct {
	*Session
	journal.Helpers
	site *rules.Site
	job  *Job
	wave *wave

	mutex sync.Mutex
	parts journal.Parts
	left  sync.Once
}

func (s *Session) subject(site *rules.Site, job *Job) *subject {
	return &subject{Session: s, Helpers: journal.Helpers{Subject: job.Subject}, site: site, job: job, parts: site.PartsOf(job.Subject)}
}

// current is the subject as the broker has it or, while it is absent, had it.
func (s *subject) current() topology.Object { return s.site.Settled.Get(s.Subject) }

func (s *subject) create(ctx context.Context, objects ...topology.Object) error {
	return s.write(ctx, topology.Create, objects)
}

func (s *subject) delete(ctx context.Context, objects ...topology.Object) error {
	return s.write(ctx, topology.Delete, objects)
}

// createMissing leaves alone what an earlier run has made.
func (s *subject) createMissing(ctx context.Context, objects ...topology.Object) error {
	return s.create(ctx, slices.DeleteFunc(objects, s.parts.Has)...)
}

func (s *subject) write(ctx context.Context, action topology.Action, objects []topology.Object) error {
	if len(objects) == 0 {
		return nil
	}
	return s.Use(func(channel *amqp.Channel) error {
		for _, object := range objects {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			if err := s.writeOn(ctx, channel, broker.Operation{Action: action, Object: object}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *subject) writeOn(ctx context.Context, channel *amqp.Channel, operation broker.Operation) error {
	if err := s.Client.WriteOn(ctx, channel, operation); err != nil {
		return err
	}
	s.record(operation)
	return nil
}

func (s *subject) record(operation broker.Operation) {
	s.mutex.Lock()
	if operation.Action == topology.Delete {
		s.parts.Remove(operation.Object.Ref())
	} else {
		s.parts.Add(operation.Object)
	}
	s.mutex.Unlock()
	if queue, ok := operation.Object.(*topology.Queue); ok && queue.Type == topology.Quorum && operation.Action == topology.Create {
		s.ripening.noteDeclaration()
	}
	s.Step(operation.String())
}

// bind makes or deletes bindings, side by side where there are many.
func (s *subject) bind(ctx context.Context, action topology.Action, bindings []*topology.Binding) error {
	const onOneChannel = 24
	objects := make([]topology.Object, len(bindings))
	for i, binding := range bindings {
		objects[i] = binding
	}
	return each(ctx, slices.Collect(slices.Chunk(objects, onOneChannel)), func(chunk []topology.Object, ctx context.Context) error {
		return s.write(ctx, action, chunk)
	})
}

// rebind makes some bindings and then deletes others, and lets the messages in flight arrive after each.
func (s *subject) rebind(ctx context.Context, made, deleted []*topology.Binding) error {
	change := func(action topology.Action, bindings []*topology.Binding) error {
		if len(bindings) == 0 {
			return nil
		}
		if err := s.bind(ctx, action, bindings); err != nil {
			return err
		}
		return sleep.For(ctx, inFlight)
	}
	if err := change(topology.Create, made); err != nil {
		return err
	}
	return change(topology.Delete, deleted)
}

var errNotEmpty = errors.New("a message arrived at the last moment")

// replace keeps the time without the object short, and does not stop halfway for a signal.
// It counts the messages that went with a queue.
func (s *subject) replace(ctx context.Context, old, fresh topology.Object) (lost int, err error) {
	err = s.Use(func(channel *amqp.Channel) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		deletion := broker.Operation{Action: topology.Delete, Object: old}
		var err error
		if queue, ok := old.(*topology.Queue); ok { // consumers may stay, which an Operation's guard would refuse
			lost, err = channel.QueueDelete(queue.Name, false, queue.Type == topology.Classic, false)
			if messages.ReplyCode(err) == amqp.PreconditionFailed {
				return fmt.Errorf("%w: %w", errNotEmpty, err)
			}
		} else {
			err = s.Client.WriteOn(ctx, channel, deletion)
		}
		if err != nil {
			return err
		}
		s.record(deletion)
		return s.writeOn(ctx, channel, broker.Operation{Action: topology.Create, Object: fresh})
	})
	if messages.ReplyCode(err) == amqp.PreconditionFailed && strings.Contains(err.Error(), "inequivalent") {
		err = &Refusal{s.Subject, "a client declared it the old way in the moment without it; have that client declare the new settings or nothing, or set SPHERE_RABBITMQ_PAUSE_CLIENTS=true"}
	}
	return lost, err
}
