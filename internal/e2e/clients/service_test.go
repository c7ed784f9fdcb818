//go:build e2e && linux

package clients

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

// Celery declares a direct exchange under its queue's name, so every client gets one.
const queue, exchange = "tasks", queue

// service is a worker and a publisher, each with a user of its own, around one classic queue.
type service struct {
	rig
	t                 *testing.T
	vhost, workerUser string
	worker, publisher *process
}

func (r rig) newService(t *testing.T, c client) *service {
	s := &service{rig: r, t: t, vhost: r.broker.VHostName(t)}
	r.sprmq(t, 0, "apply", s.file("classic", "classic"))
	s.start(c)
	testbroker.Eventually(t, "the broker's statistics show the worker", func() bool {
		return len(testbroker.Get[[]struct{}](t, r.broker, testbroker.Path("consumers", s.vhost))) > 0
	})
	return s
}

func (s *service) file(queueType, defaultQueueType string) string {
	return fmt.Sprintf(`virtualHosts:
- name: %s
  defaultQueueType: %s
  exchanges: [{name: %s, type: direct}]
  queues: [{name: %s, type: %s, bindings: [%[3]s]}]`, s.vhost, defaultQueueType, exchange, queue, queueType)
}

// start returns once messages flow.
func (s *service) start(c client) {
	s.worker, s.workerUser = s.logIn(c.workerCommand)
	s.publisher, _ = s.logIn(c.publisherCommand)
	s.worker.awaitOutput("handled")
}

func (s *service) logIn(argv []string) (p *process, user string) {
	login := s.broker.User(s.t, s.vhost, testbroker.Access{Configure: ".*", Write: ".*", Read: ".*"})
	address := url.URL{Scheme: "amqp", User: url.UserPassword(login.Username, login.Password), Host: s.broker.AMQPAddress(), Path: s.vhost}
	return start(s.t, argv, "AMQP_URL="+address.String(), "QUEUE="+queue, "EXCHANGE="+exchange,
		"NODE_PATH="+filepath.Join(installed, "lib", "node_modules")), login.Username
}

func (s *service) wantQueueType(want string) {
	s.t.Helper()
	if got := testbroker.Get[struct{ Type string }](s.t, s.broker, testbroker.Path("queues", s.vhost, queue)).Type; got != want {
		s.t.Errorf("the queue is %s, want %s", got, want)
	}
}

func (s *service) wantNoConsumer() {
	s.t.Helper()
	channel := s.broker.Channel(s.t, s.vhost)
	// A client that fails in a loop may be attached for a moment.
	testbroker.Eventually(s.t, "the queue has no consumer", func() bool {
		state, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
		must(s.t, err)
		return state.Consumers == 0
	})
}

func (s *service) workerIsConnected() bool {
	return len(testbroker.Get[[]struct{}](s.t, s.broker, testbroker.Path("connections", "username", s.workerUser))) > 0
}

// wantAllHandled waits for new messages to be confirmed, and for the worker to handle those and all before them.
func (s *service) wantAllHandled() {
	s.t.Helper()
	before := len(s.publisher.confirmed())
	testbroker.Eventually(s.t, "the publisher carries on", func() bool { return len(s.publisher.confirmed()) > before+10 })
	s.publisher.stop()
	s.wantAmong(s.publisher.confirmed(), s.worker.handled)
}

// wantRestQueued stops the clients, and finds in the queue what the worker did not handle.
func (s *service) wantRestQueued() {
	s.t.Helper()
	s.publisher.stop()
	s.worker.stop()
	found := s.worker.handled()
	channel := s.broker.Channel(s.t, s.vhost)
	s.wantAmong(s.publisher.confirmed(), func() []string {
		found = append(found, drain(s.t, channel)...)
		return found
	})
}

// drain reads the correlation IDs, which is also where Celery puts a task's ID.
func drain(t *testing.T, channel *amqp.Channel) (numbers []string) {
	for {
		delivery, ok, err := channel.Get(queue, true)
		must(t, err)
		if !ok {
			return numbers
		}
		numbers = append(numbers, delivery.CorrelationId)
	}
}

func (s *service) wantAmong(confirmed []string, found func() []string) {
	s.t.Helper()
	if len(confirmed) == 0 {
		s.t.Fatal("no message was confirmed")
	}
	lost := slices.Clone(confirmed)
	defer func() { s.t.Logf("of %d confirmed messages, these are lost: %v", len(confirmed), lost) }()
	testbroker.Eventually(s.t, "every confirmed message is found", func() bool {
		have := found()
		lost = slices.DeleteFunc(lost, func(number string) bool { return slices.Contains(have, number) })
		return len(lost) == 0
	})
}
