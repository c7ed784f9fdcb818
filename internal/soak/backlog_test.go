//go:build soak

package soak

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

const (
	bodyBytes = 1000
	// fullest is the most messages that a queue gets.
	fullest = 12
)

// load is what a queue holds while a file is applied.
type load struct {
	// held messages are delivered, and never acknowledged.
	ready, held int
	// subscribed leaves their consumer in place. Otherwise the queue shows no consumer, and still has them out.
	subscribed bool
}

func (l load) String() string {
	if l.subscribed {
		return fmt.Sprintf("(%d ready, %d held by a consumer)", l.ready, l.held)
	}
	return fmt.Sprintf("(%d ready, %d held)", l.ready, l.held)
}

// account is one queue's page of the ledger.
type account struct {
	cluster
	queue   string
	channel *amqp.Channel
	// owed has the id of each confirmed message that has not been found again.
	owed map[string]bool
	held []amqp.Delivery
}

const holder = "holder"

// fill publishes through each of the queue's bindings in turn.
func (c cluster) fill(conn *amqp.Connection, q queue, l load) *account {
	channel, err := conn.Channel()
	c.must(err)
	c.must(channel.Confirm(false))
	a := &account{cluster: c, queue: q.Name, channel: channel, owed: map[string]bool{}}
	for i := range l.ready + l.held {
		route, id := q.Bindings[i%len(q.Bindings)], rand.Text()
		message := amqp.Publishing{MessageId: id, DeliveryMode: amqp.Persistent, Body: make([]byte, bodyBytes)}
		testbroker.Publish(c, channel, route.Exchange, route.Key, message)
		a.owed[id] = true
	}
	if l.held > 0 {
		a.hold(l)
	}
	return a
}

func (a *account) hold(l load) {
	a.must(a.channel.Qos(l.held, 0, false))
	deliveries, err := a.channel.Consume(a.queue, holder, false, false, false, false, nil)
	a.must(err)
	for range l.held {
		select {
		case delivery := <-deliveries:
			a.held = append(a.held, delivery)
		case <-time.After(time.Minute):
			a.Fatalf("queue %s does not deliver what was published through its bindings", a.queue)
		}
	}
	if !l.subscribed {
		a.must(a.channel.Cancel(holder, false))
	}
}

// audit empties the queue, and returns how many messages are lost. A held message
// counts only if the queue takes it back and delivers it again.
func (a *account) audit() (lost int) {
	err := a.collectAll()
	if reply, ok := errors.AsType[*amqp.Error](err); !ok || reply.Code != amqp.NotFound {
		a.must(err)
	}
	return len(a.owed)
}

func (a *account) collectAll() error {
	if err := a.channel.Cancel(holder, false); err != nil {
		return err
	}
	if err := a.collect(); err != nil {
		return err
	}
	// One at a time and into an empty queue, so that no return pushes another message out.
	for _, delivery := range a.held {
		if err := delivery.Reject(true); err != nil {
			return err
		}
		if err := a.collect(); err != nil {
			return err
		}
	}
	const slowestReturn = 5 * time.Second
	for deadline := time.Now().Add(slowestReturn); len(a.owed) > 0 && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if err := a.collect(); err != nil {
			return err
		}
	}
	return nil
}

func (a *account) collect() error {
	for {
		delivery, found, err := a.channel.Get(a.queue, true)
		if err != nil || !found {
			return err
		}
		delete(a.owed, delivery.MessageId)
	}
}
