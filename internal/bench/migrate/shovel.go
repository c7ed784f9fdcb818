package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

const queuesAtOnce = 16

// shovelScript is the rival: what an operator would write to make every queue a quorum queue.
func (v *vhost) shovelScript() {
	conn := bench.Must(v.broker.Dial(ctx, v.name))
	defer conn.Close()
	queues := make(chan string)
	var workers sync.WaitGroup
	for range min(queuesAtOnce, len(v.queues)) {
		workers.Go(func() {
			channel := bench.Must(conn.Channel())
			for queue := range queues {
				v.replace(channel, queue, queue+".temporary", queue)
				v.replace(channel, queue+".temporary", queue, queue)
			}
		})
	}
	for _, queue := range v.queues {
		queues <- queue
	}
	close(queues)
	workers.Wait()
}

// replace hands one queue's binding and messages to a new quorum queue, and deletes it.
func (v *vhost) replace(channel *amqp.Channel, from, to, key string) {
	bench.Must(channel.QueueDeclare(to, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum}))
	bench.Check(channel.QueueBind(to, key, workExchange, false, nil))
	bench.Check(channel.QueueUnbind(from, key, workExchange, nil))
	v.shovel(channel, from, to)
	bench.Must(channel.QueueDelete(from, false, false, false))
}

func (v *vhost) shovel(channel *amqp.Channel, from, to string) {
	path := testbroker.Path("parameters", "shovel", v.name, from)
	bench.Must(v.broker.Call(http.MethodPut, path, fmt.Sprintf(`{"value": {
		"src-uri": "amqp:///%[1]s", "src-queue": %[2]q, "src-delete-after": "queue-length",
		"dest-uri": "amqp:///%[1]s", "dest-queue": %[3]q, "ack-mode": "on-confirm"}}`, v.name, from, to)))
	// Polling over HTTP all the while would take processor time from the shovels.
	await("queue "+to+" is full", 10*time.Minute, func() bool { return ready(channel, to) >= v.messagesPerQueue() })
	await("the shovel from "+from+" has deleted itself", time.Minute, func() bool {
		_, err := v.broker.Call(http.MethodGet, path, "")
		return err != nil && strings.Contains(err.Error(), http.StatusText(http.StatusNotFound))
	})
}
