package confirm

import (
	"bytes"
	"reflect"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// returns tells which messages came back. A return carries no delivery tag,
// and a header to number them would stay on every message. But returns come in
// the order of publishing, each before its ack, so content is enough: only
// messages that are alike in every way can be taken for each other.
type returns struct {
	incoming <-chan amqp.Return
	oldest   *amqp.Return
}

// claim reports whether the acknowledged f was returned, and not one of the later messages.
func (r *returns) claim(f *flight, later []*flight) bool {
	if r.oldest == nil {
		if len(r.incoming) == 0 {
			return false
		}
		r.oldest = new(<-r.incoming)
	}
	if !sameEnvelope(f, r.oldest) {
		return false
	}
	// The broker removes BCC and may add headers of its own, so the closest fit wins.
	distance := differences(f.Headers, r.oldest.Headers)
	if distance > 0 && slices.ContainsFunc(later, func(rival *flight) bool {
		return sameEnvelope(rival, r.oldest) && differences(rival.Headers, r.oldest.Headers) < distance
	}) {
		return false
	}
	r.oldest = nil
	return true
}

func sameEnvelope(f *flight, r *amqp.Return) bool {
	return f.Exchange == r.Exchange && f.Key == r.RoutingKey && f.MessageId == r.MessageId &&
		f.CorrelationId == r.CorrelationId && f.Type == r.Type && f.ReplyTo == r.ReplyTo &&
		f.Priority == r.Priority && bytes.Equal(f.Body, r.Body)
}

func differences(sent, returned amqp.Table) int {
	count := 0
	for name := range returned {
		if _, ok := sent[name]; !ok {
			count++
		}
	}
	for name, value := range sent {
		if back, ok := returned[name]; name != "BCC" && (!ok || !sameField(value, back)) {
			count++
		}
	}
	return count
}

// sameField allows for what the trip over the wire does to a Go value.
func sameField(sent, returned any) bool {
	switch sent := sent.(type) {
	case int:
		return returned == int32(sent)
	case time.Time:
		back, ok := returned.(time.Time)
		return ok && back.Unix() == sent.Unix()
	case amqp.Table:
		back, ok := returned.(amqp.Table)
		return ok && differences(sent, back) == 0
	case []any:
		back, ok := returned.([]any)
		return ok && slices.EqualFunc(sent, back, sameField)
	}
	return reflect.DeepEqual(sent, returned)
}
