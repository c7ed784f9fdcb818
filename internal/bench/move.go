package bench

import (
	"log"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// MoveOneAtATime times the plainest safe way to move messages: get, publish, confirm, ack.
func MoveOneAtATime(channel *amqp.Channel, from, to string, count int) time.Duration {
	Check(channel.Confirm(false))
	return Time(func() {
		for range count {
			delivery, _, err := channel.Get(from, false)
			Check(err)
			if !Must(channel.PublishWithDeferredConfirm("", to, true, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: delivery.Body})).Wait() {
				log.Panic("a copy was refused")
			}
			Check(delivery.Ack(false))
		}
	})
}
