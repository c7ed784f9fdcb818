// Command migrate measures the mover against its rivals, and the memory of a large migration.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

var (
	only   = flag.String("only", "", "run only the cases whose name matches this regular expression")
	rounds = flag.Int("rounds", 3, "turns that each rival gets")
	ctx    = context.Background()
)

const (
	backlog = 40_000
	small   = 256
)

func wanted(name string) bool { return regexp.MustCompile(*only).MatchString(name) }

// site is a broker whose queue "from" is filled anew for each trial.
type site struct {
	*testbroker.Broker
	conn  *amqp.Connection
	admin *amqp.Channel
}

func main() {
	flag.Parse()
	server := bench.Must(testbroker.Launch(testbroker.Options{}))
	defer server.Close()
	conn := bench.Must(server.Dial(ctx, "/"))
	defer conn.Close()
	s := site{server, conn, bench.Must(conn.Channel())}

	bench.Section("Moving messages")
	for _, kind := range []string{"classic", "quorum"} {
		if name := fmt.Sprintf("%d messages, %s", backlog, kind); wanted(name) {
			times := bench.Medians(*rounds, s.trial(kind, backlog, s.mover(kind)), s.trial(kind, backlog/40, s.oneAtATime), s.trial(kind, backlog, s.shovel))
			bench.Faster(name+", against get, publish, confirm, ack", times[0], times[1], 15)
			bench.Faster(name+", against the shovel plugin", times[0], times[2], 0.8)
		}
	}
	s.memory("Peak memory to migrate 1,000,000 small messages", batch{1_000_000, small})
	s.memory("Peak memory to migrate 1,000 messages of 1 MB", batch{1000, 1 << 20})
	s.memory("Peak memory to migrate 1,000 messages of 1 MB behind 5,000 small ones", batch{5000, small}, batch{1000, 1 << 20})
}

type batch struct{ count, bytes int }

func (s site) prepare(kind string, batches ...batch) {
	for _, queue := range []string{"from", "to"} {
		bench.Must(s.admin.QueueDelete(queue, false, false, false))
		bench.Must(s.admin.QueueDeclare(queue, true, false, false, false, amqp.Table{"x-queue-type": kind}))
	}
	bench.Check(s.admin.QueueBind("from", "k", "amq.direct", false, nil))
	pipeline := bench.Must(confirm.Open(s.conn))
	defer pipeline.Close()
	for _, b := range batches {
		message := confirm.Message{Exchange: "amq.direct", Key: "k", Publishing: amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, b.bytes)}}
		for range b.count {
			bench.Must(pipeline.Send(ctx, message))
		}
	}
	bench.Check(pipeline.Flush(ctx))
}

func (s site) ready(queue string) int {
	return bench.Must(s.admin.QueueDeclarePassive(queue, false, false, false, false, nil)).Messages
}

// trial gives the time that move would take for the whole backlog.
func (s site) trial(kind string, count int, move func(count int) time.Duration) bench.Trial {
	return func() time.Duration {
		s.prepare(kind, batch{count, small})
		return move(count) * time.Duration(backlog/count)
	}
}

func file(kind string) string {
	return "virtualHosts: [{name: /, queues: [{name: from, type: " + kind + ", ttl: 1d}]}]"
}

// firstHop adds up the time that a migration's log gives for moving the backlog out.
type firstHop struct {
	slog.Handler
	took *time.Duration
}

func (firstHop) Enabled(context.Context, slog.Level) bool { return true }
func (h firstHop) WithAttrs([]slog.Attr) slog.Handler     { return h }

func (h firstHop) Handle(_ context.Context, record slog.Record) error {
	if attrs := slices.Collect(record.Attrs); len(attrs) == 2 && strings.HasSuffix(attrs[0].Value.String(), "messages from from") {
		*h.took += attrs[1].Value.Duration()
	}
	return nil
}

func (s site) mover(kind string) func(int) time.Duration {
	return func(count int) (took time.Duration) {
		logger := slog.New(firstHop{slog.DiscardHandler, &took})
		bench.Must(reconcile.Apply(ctx, reconcile.Options{YAML: []byte(file(kind)), Migrate: true, Connection: s.Config("/"), Logger: logger}))
		if took == 0 {
			log.Panic("the migration logged no move")
		}
		s.await("from", count)
		return took
	}
}

func (s site) await(queue string, count int) {
	for deadline := time.Now().Add(time.Minute); s.ready(queue) < count; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			log.Panicf("queue %s holds %d messages, not %d", queue, s.ready(queue), count)
		}
	}
}

func (s site) oneAtATime(count int) time.Duration {
	channel := bench.Must(s.conn.Channel())
	defer channel.Close()
	return bench.MoveOneAtATime(channel, "from", "to", count)
}

// shovel runs inside the broker, and is timed from its first message.
func (s site) shovel(count int) time.Duration {
	path := testbroker.Path("parameters", "shovel", "/", "rival")
	bench.Must(s.Call(http.MethodPut, path, `{"value":{"src-uri":"amqp://","src-queue":"from","dest-uri":"amqp://","dest-queue":"to","ack-mode":"on-confirm"}}`))
	defer func() { bench.Must(s.Call(http.MethodDelete, path, "")) }()
	s.await("to", 1)
	early := s.ready("to")
	return bench.Time(func() { s.await("to", count) }) * time.Duration(count) / time.Duration(count-early)
}

// memory runs the command itself, from classic to quorum.
func (s site) memory(name string, batches ...batch) {
	if !wanted(name) {
		return
	}
	s.prepare("classic", batches...)
	count := s.ready("from")
	time.Sleep(7 * time.Second) // a real backlog is older than the statistics that give its size
	command := exec.Command("sprmq", "apply", "--migrate")
	command.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), rmq.EnvPrefix + "TOPOLOGY=" + file("quorum")}, s.Environment())
	_, peak := bench.Run(command)
	s.await("from", count)
	bench.Memory(name, peak, 150)
}
