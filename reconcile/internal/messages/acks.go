package messages

import (
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// acks acknowledges runs of messages with one frame. That frame covers every
// earlier tag, so after a tag that must not be acknowledged it goes one by one.
type acks struct {
	mutex   sync.Mutex
	channel *amqp.Channel
	// Every tag up to ready may be acknowledged, and every tag up to sent has been.
	ready, sent uint64
	singles     []uint64
	holds       int
}

func (a *acks) allow(tag uint64) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if tag == a.ready+1 {
		a.ready++
	} else {
		a.singles = append(a.singles, tag)
	}
}

func (a *acks) send() error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.holds > 0 {
		return nil
	}
	if a.ready > a.sent {
		if err := a.channel.Ack(a.ready, true); err != nil {
			return err
		}
		a.sent = a.ready
	}
	for ; len(a.singles) > 0; a.singles = a.singles[1:] {
		if err := a.channel.Ack(a.singles[0], false); err != nil {
			return err
		}
	}
	return nil
}

// unsent counts the acknowledgements that are held back.
func (a *acks) unsent() int {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return int(a.ready-a.sent) + len(a.singles)
}

func (a *acks) hold() (release func() error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.holds++
	return func() error {
		a.mutex.Lock()
		a.holds--
		a.mutex.Unlock()
		return a.send()
	}
}
