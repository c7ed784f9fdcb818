package main

import (
	"encoding/json"
	"log"
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

// verify ends the suite unless the vhost has just the shape's queues, each as d defines it, bound, and with its whole backlog.
func (v *vhost) verify(d definition) {
	v.verifyDefinitions(d)
	conn := bench.Must(v.broker.Dial(ctx, v.name))
	defer conn.Close()
	channel := bench.Must(conn.Channel())
	for _, queue := range v.queues {
		// What was delivered and not acknowledged takes a moment to count as ready again.
		await("queue "+queue+" holds exactly its backlog", time.Minute, func() bool { return ready(channel, queue) == v.messagesPerQueue() })
	}
}

func (v *vhost) verifyDefinitions(d definition) {
	type binding struct {
		Source, Destination string
		Key                 string `json:"routing_key"`
	}
	bound := map[binding]bool{}
	for _, b := range get[[]binding](v, "bindings") {
		bound[b] = true
	}
	type object struct {
		Name, Type string
		Arguments  struct {
			TTL int64 `json:"x-message-ttl"`
		}
	}
	queues := get[[]object](v, "queues")
	if len(queues) != len(v.queues) {
		log.Panicf("the vhost has %d queues, want %d", len(queues), len(v.queues))
	}
	for _, queue := range queues {
		if queue.Type != d.queueType || queue.Arguments.TTL != d.ttl.Milliseconds() {
			log.Panicf("got queue %+v, want %+v", queue, d)
		}
		if !bound[binding{workExchange, queue.Name, queue.Name}] {
			log.Panicf("queue %s is not bound", queue.Name)
		}
	}
	if d.deadLetterType != "" {
		if exchange := get[object](v, "exchanges", deadLetterExchange); exchange.Type != d.deadLetterType {
			log.Panicf("got exchange %+v, want %+v", exchange, d)
		}
	}
}

// get reads the vhost's objects of one kind, or the one with a name.
func get[T any](v *vhost, kind string, name ...string) (value T) {
	path := testbroker.Path(append([]string{kind, v.name}, name...)...) + "?disable_stats=true"
	bench.Check(json.Unmarshal(bench.Must(v.broker.Call(http.MethodGet, path, "")), &value))
	return value
}

func ready(channel *amqp.Channel, queue string) int {
	return bench.Must(channel.QueueDeclarePassive(queue, false, false, false, false, nil)).Messages
}

const pollInterval = 20 * time.Millisecond

func await(what string, timeout time.Duration, holds func() bool) {
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			log.Panicf("timed out waiting until %s", what)
		}
	}
}
