package main

import (
	"fmt"
	"log"
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/runtime/confirm"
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

// replayOneAtATime moves a sample, and gives the time that all would take. It drops the rest, for the steps that follow.
func (r *rig) replayOneAtATime() time.Duration {
	const sample = 200
	conn := bench.Must(r.far.Dial(ctx, vhostName(0)))
	defer conn.Close()
	channel := bench.Must(conn.Channel())
	took := bench.MoveOneAtATime(channel, deadLetterQueue, homeQueue, sample)
	if left := bench.Must(channel.QueuePurge(deadLetterQueue, false)); left != deadLetters-sample {
		log.Panicf("%d dead letters are left", left)
	}
	return took * deadLetters / sample
}
