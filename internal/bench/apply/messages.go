package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

// Queue deadLetterQueue holds deadLetters messages that failed in homeQueue.
const deadLetters, deadLetterQueue, homeQueue = 10_000, "work.0", "work.1"

func (r *rig) messageSteps() []step {
	narrow := func(o reconcile.Options) reconcile.Options {
		o.VHosts, o.Queues = []string{vhostName(0)}, []string{deadLetterQueue}
		return o
	}
	place := fmt.Sprintf(" --vhost=%s --queue=%s", vhostName(0), deadLetterQueue)
	get := call{http.MethodPost, "queues/" + vhostName(0) + "/" + deadLetterQueue + "/get", `{"count": 10, "ackmode": "reject_requeue_true", "encoding": "auto"}`}
	return []step{
		{
			name: "peek", command: "peek" + place, baseline: "a get over HTTP", direct: r.inTurn(get), before: r.addDeadLetters,
			call: func(o reconcile.Options) error {
				_, _, err := reconcile.Peek(ctx, narrow(o), reconcile.Selection{})
				return err
			},
		},
		{
			name: "replay of 10,000", command: "replay" + place, baseline: "get, publish, confirm, ack", direct: r.replayOneAtATime,
			call: func(o reconcile.Options) error {
				_, _, err := reconcile.Replay(ctx, narrow(o), reconcile.Selection{})
				return err
			},
		},
		{
			name: "migration of 10,000", command: "apply --migrate --file=changed.yaml", baseline: "the same, out and back", direct: r.migrateOneAtATime,
			call: with(reconcile.Apply, func(o *reconcile.Options) { o.Files, o.Migrate = []string{"changed.yaml"}, true }),
			before: func() {
				changed := fmt.Appendf(nil, "virtualHosts: [{name: %s, queues: [{name: %s, ttl: 1d}]}]", vhostName(0), homeQueue)
				bench.Check(os.WriteFile(filepath.Join(r.dir, "changed.yaml"), changed, 0o644))
			},
		},
	}
}

func (r *rig) addDeadLetters() {
	conn := bench.Must(r.near.Dial(ctx, vhostName(0)))
	defer conn.Close()
	pipeline := bench.Must(confirm.Open(conn))
	letter := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, 256), Headers: amqp.Table{}}
	wire.StampFailure(&letter, wire.Failure{Queue: homeQueue, Error: "declined", Attempts: 3, Time: time.Now()})
	for range deadLetters {
		bench.Must(pipeline.Send(ctx, confirm.Message{Key: deadLetterQueue, Publishing: letter}))
	}
	bench.Check(pipeline.Flush(ctx))
}

// sample is how many messages a baseline moves. It gives the time that all would take.
const sample = 200

// replayOneAtATime drops the rest, for the steps that follow.
func (r *rig) replayOneAtATime() time.Duration {
	conn := bench.Must(r.far.Dial(ctx, vhostName(0)))
	defer conn.Close()
	channel := bench.Must(conn.Channel())
	took := bench.MoveOneAtATime(channel, deadLetterQueue, homeQueue, sample)
	bench.Must(channel.QueuePurge(deadLetterQueue, false))
	return took * deadLetters / sample
}

func (r *rig) migrateOneAtATime() (took time.Duration) {
	conn := bench.Must(r.far.Dial(ctx, vhostName(0)))
	defer conn.Close()
	for _, way := range [][2]string{{homeQueue, deadLetterQueue}, {deadLetterQueue, homeQueue}} {
		took += bench.MoveOneAtATime(bench.Must(conn.Channel()), way[0], way[1], sample)
	}
	return took * deadLetters / sample
}
