package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// ArgMark holds a random text by which a run knows a queue for its own.
const ArgMark = "x-sprmq-mark"

// Prove looks over HTTP for a queue that only this connection can have made.
func (c *Client) Prove(ctx context.Context, conn *amqp.Connection, vhost string) error {
	opened, mark := &link{conn: conn}, rand.Text()
	return opened.use(ctx, func(channel *amqp.Channel) error {
		marker, err := channel.QueueDeclare("", false, false, true, false, amqp.Table{topology.ArgQueueType: string(topology.Classic), ArgMark: mark})
		if err != nil {
			return fmt.Errorf("cannot tell which broker the AMQP port leads to: %w", err)
		}
		err = c.AwaitMark(ctx, topology.QueueRef(vhost, marker.Name), topology.Text(mark))
		_, deleteErr := channel.QueueDelete(marker.Name, false, false, false)
		return errors.Join(err, deleteErr)
	})
}

// AwaitMark fails unless the management API shows queue with the mark that it was given over AMQP.
// Another node of a cluster may learn of it a moment later.
func (c *Client) AwaitMark(ctx context.Context, queue topology.Ref, mark topology.Value) error {
	const attempts = 3
	for attempt := range attempts {
		var row topology.Table
		if err := c.Get(ctx, []string{"queues", queue.VHost, queue.Name}, "", &row); err != nil && !IsNotFound(err) {
			return err
		}
		if topology.Equal(row.Table("arguments")[ArgMark], mark) {
			c.links.proven.Store(true)
			return nil
		}
		if err := sleep.For(ctx, backOff(attempt)); err != nil {
			return err
		}
	}
	return errOtherBroker
}
