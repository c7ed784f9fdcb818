package main

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

const publishInterval = time.Second / 50

func longestWait(b *testbroker.Broker, from, to definition, target bench.Target[time.Duration]) {
	name := "the longest that a message waits, from " + from.queueType
	if !wanted(name) {
		return
	}
	s := shapeOf(1)
	s.bystander = true
	var peakBytes int64
	times := bench.Medians(*rounds, func() time.Duration {
		v := newVHost(b, s, from)
		defer v.remove()
		t := traffic{conn: v.client, queue: s.queues[0], waits: map[int]time.Duration{}}
		longest := t.during(func() {
			_, peak := v.sprmq(to, "apply", "--migrate")
			peakBytes = max(peakBytes, peak)
		})
		v.verify(to)
		return longest
	})
	bench.Delay(name, times[0], target)
	bench.Memory("its peak memory", peakBytes, memoryGoalMB)
}

// traffic is one publisher and one consumer. A message's ID is its index in sent.
type traffic struct {
	conn  *amqp.Connection
	queue string

	mu    sync.Mutex
	sent  []time.Time
	waits map[int]time.Duration
}

// during gives the longest time from a publish to its first delivery. Every message must arrive.
func (t *traffic) during(work func()) time.Duration {
	publishing, stopPublishing := context.WithCancel(ctx)
	consuming, stopConsuming := context.WithCancel(ctx)
	var publisher, consumer sync.WaitGroup
	publisher.Go(func() { t.publish(publishing) })
	consumer.Go(func() { t.consume(consuming) })
	await("traffic flows", time.Minute, func() bool { return t.arrived() > 0 })
	work()
	stopPublishing()
	publisher.Wait()
	await("every message has arrived", time.Minute, func() bool { return t.arrived() == len(t.sent) })
	stopConsuming()
	consumer.Wait()
	return slices.Max(slices.Collect(maps.Values(t.waits)))
}

func (t *traffic) arrived() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.waits)
}

func (t *traffic) publish(until context.Context) {
	pipeline := bench.Must(confirm.Open(t.conn))
	defer pipeline.Close()
	for tick := time.Tick(publishInterval); until.Err() == nil; <-tick {
		t.mu.Lock()
		publishing := amqp.Publishing{MessageId: strconv.Itoa(len(t.sent)), DeliveryMode: amqp.Persistent, Body: make([]byte, small)}
		t.sent = append(t.sent, time.Now())
		t.mu.Unlock()
		bench.Must(pipeline.Send(ctx, confirm.Message{Exchange: workExchange, Key: t.queue, Publishing: publishing}))
	}
	bench.Check(pipeline.Flush(ctx))
}

// consume subscribes again as soon as it is cancelled, and for as long as the queue is absent.
func (t *traffic) consume(until context.Context) {
	for ; until.Err() == nil; time.Sleep(pollInterval) {
		channel := bench.Must(t.conn.Channel())
		deliveries, err := channel.ConsumeWithContext(until, t.queue, "", false, false, false, false, nil)
		if err == nil {
			for delivery := range deliveries {
				t.record(bench.Must(strconv.Atoi(delivery.MessageId)))
				bench.Check(delivery.Ack(false))
			}
		}
		_ = channel.Close() // a refusal has closed it already
	}
}

func (t *traffic) record(id int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, duplicate := t.waits[id]; !duplicate {
		t.waits[id] = time.Since(t.sent[id])
	}
}
