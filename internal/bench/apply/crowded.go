package main

import (
	"fmt"
	"log/slog"
	"net/http"
	"os/exec"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

const foreignQueues = 6000

// crowded holds that a small service pays for its own objects only. Both vhosts
// are on one broker, so that both bear the background work of the foreign queues.
func crowded(b *testbroker.Broker) {
	bench.Section(fmt.Sprintf("A small service beside %d foreign queues", foreignQueues))
	alone, beside := service{b, "empty"}, service{b, "crowded"}
	beside.ensure(foreignFile(beside.vhost))
	for _, s := range []service{alone, beside} {
		s.ensure(s.file("billing"))
		s.addDeadLetter()
	}
	for _, step := range []struct {
		name  string
		trial func(service) time.Duration
	}{
		{"wait", func(s service) time.Duration { return s.sprmq("wait") }},
		{"peek", func(s service) time.Duration { return s.sprmq("peek", "--queue=billing.dlq") }},
		{"Ensure, unchanged", func(s service) time.Duration { return s.ensure(s.file("billing")) }},
		{"Ensure, creating", service.create},
	} {
		times := bench.Medians(9,
			func() time.Duration { return step.trial(beside) },
			func() time.Duration { return step.trial(alone) })
		bench.Within(step.name+" / the same in an empty vhost", times[0], times[1], 3)
	}
}

func foreignFile(vhost string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "virtualHosts:\n- name: %s\n  exchanges: [{name: foreign}]\n  queues:\n", vhost)
	for i := range foreignQueues {
		fmt.Fprintf(&text, "  - {name: foreign.%d, bindings: [foreign]}\n", i)
	}
	return text.String()
}

// service is a small one, in one vhost.
type service struct {
	broker *testbroker.Broker
	vhost  string
}

// file has one queue with retries, and its exchange.
func (s service) file(name string) string {
	return fmt.Sprintf(`virtualHosts:
- name: %[1]s
  exchanges: [{name: %[2]s.events}]
  queues: [{name: %[2]s, retry: [5s, 1m], bindings: [%[2]s.events]}]
`, s.vhost, name)
}

func (s service) ensure(file string) time.Duration {
	options := reconcile.Options{YAML: []byte(file), Connection: s.broker.Config(s.vhost), Timeout: 5 * time.Minute, Logger: slog.New(slog.DiscardHandler)}
	return bench.Time(func() { bench.Check(reconcile.Ensure(ctx, options)) })
}

// create times the first start of a second service, and takes its objects away again.
func (s service) create() time.Duration {
	took := s.ensure(s.file("mail"))
	for kind, names := range map[string][]string{
		"queues":    {"mail", "mail.retry.step1", "mail.retry.step2", "mail.dlq"},
		"exchanges": {"mail.events", "mail.retry", "mail.dlx"},
	} {
		for _, name := range names {
			bench.Must(s.broker.Call(http.MethodDelete, testbroker.Path(kind, s.vhost, name), ""))
		}
	}
	return took
}

func (s service) sprmq(args ...string) time.Duration {
	command := exec.Command("sprmq", args...)
	command.Env = append(s.broker.Environment(), "SPHERE_RABBITMQ_TOPOLOGY="+s.file("billing"))
	took, _ := bench.Run(command)
	return took
}

func (s service) addDeadLetter() {
	conn := bench.Must(s.broker.Dial(ctx, s.vhost))
	defer conn.Close()
	channel := bench.Must(conn.Channel())
	bench.Check(channel.Confirm(false))
	confirm := bench.Must(channel.PublishWithDeferredConfirm("billing.dlx", "billing", false, false, amqp.Publishing{Body: []byte("declined")}))
	if !confirm.Wait() {
		bench.Check(fmt.Errorf("vhost %s did not take a dead letter", s.vhost))
	}
}
