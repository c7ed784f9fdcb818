package confirm

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

const (
	// fixedHeaderBytes covers the framing and the properties of a fixed size.
	fixedHeaderBytes = 48
	maxNesting       = 64
	// maxExpiration is the broker's limit.
	maxExpiration = 10 * 365 * 24 * time.Hour
)

// check refuses what would close the channel or the connection under the
// message's neighbours. It returns the size of the message.
func check(m *Message, frameSize int) (int, error) {
	size := fixedHeaderBytes
	for i, field := range [...]struct{ name, text string }{
		{"exchange name", m.Exchange}, {"routing key", m.Key},
		{"message id", m.MessageId}, {"correlation id", m.CorrelationId}, {"reply address", m.ReplyTo},
		{"content type", m.ContentType}, {"content encoding", m.ContentEncoding},
		{"type", m.Type}, {"user id", m.UserId}, {"app id", m.AppId}, {"expiration", m.Expiration},
	} {
		if len(field.text) > wire.MaxNameBytes {
			return 0, fmt.Errorf("the %s has %d bytes, and AMQP allows %d", field.name, len(field.text), wire.MaxNameBytes)
		}
		if i >= 2 { // the route travels in a frame of its own
			size += len(field.text)
		}
	}
	if m.Expiration != "" {
		if ms, err := strconv.ParseInt(m.Expiration, 10, 64); err != nil || ms < 0 || ms > maxExpiration.Milliseconds() {
			return 0, fmt.Errorf("the time to live %q is not a number of milliseconds up to ten years", m.Expiration)
		}
	}
	for _, name := range [...]string{"CC", "BCC"} {
		if value, set := m.Headers[name]; set {
			if _, ok := value.([]any); !ok {
				return 0, fmt.Errorf("header %q must be a []any of routing keys", name)
			}
		}
	}
	headers, err := fieldSize(m.Headers, 0)
	if err != nil {
		return 0, err
	}
	if size += headers; frameSize > 0 && size > frameSize {
		return 0, fmt.Errorf("the headers take %d bytes, and the broker allows %d; move the data to the body", size, frameSize)
	}
	return size + len(m.Body), nil
}

// fieldSize is the encoded size of a header value, with its type byte.
func fieldSize(value any, depth int) (int, error) {
	if depth > maxNesting {
		return 0, errors.New("the value is nested too deeply")
	}
	size := 5
	switch value := value.(type) {
	case nil:
		size = 1
	case bool, int8, uint8:
		size = 2
	case int16, uint16:
		size = 3
	case int32, uint32, float32:
	case int:
		if int(int32(value)) != value { // the library would cut it short in silence
			return 0, fmt.Errorf("%d needs to be an int64", value)
		}
	case amqp.Decimal:
		size = 6
	case int64, float64, time.Time:
		size = 9
	case string:
		size += len(value)
	case []byte:
		size += len(value)
	case []any:
		for _, item := range value {
			n, err := fieldSize(item, depth+1)
			if err != nil {
				return 0, err
			}
			size += n
		}
	case amqp.Table:
		for name, item := range value {
			if len(name) > wire.MaxNameBytes {
				return 0, fmt.Errorf("a header name has %d bytes, and AMQP allows %d", len(name), wire.MaxNameBytes)
			}
			n, err := fieldSize(item, depth+1)
			if err != nil {
				if depth == 0 {
					err = fmt.Errorf("header %q: %w", name, err)
				}
				return 0, err
			}
			size += 1 + len(name) + n
		}
	default:
		return 0, fmt.Errorf("AMQP cannot carry a %T; use a string, number, bool, time.Time, []byte, []any or amqp.Table", value)
	}
	return size, nil
}
