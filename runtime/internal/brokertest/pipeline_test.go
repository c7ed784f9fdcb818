package brokertest

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func (v *vhost) pipeline(config rmq.Config) *confirm.Pipeline {
	conn := must(must(config.Resolve(rmq.Config{})).Dial(v.t.Context()))
	v.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	return must(confirm.Open(conn))
}

func TestPipelineGivesEachMessageItsOwnResult(t *testing.T) {
	v := newVHost(t)
	v.queue("open", nil)
	v.queue("full", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	check(v.channel.QueueBind("open", "", "amq.headers", false, amqp.Table{"kind": "a"}))
	pipeline := v.pipeline(v.config)

	// All have one body and no id, so only the route and the headers tell them apart.
	byHeaders := func(kind string) confirm.Message {
		headers := amqp.Table{"kind": kind, "n": 1, "at": time.Now(), "list": []any{1, amqp.Table{"n": 2}}, "BCC": []any{"x"}}
		return confirm.Message{Exchange: "amq.headers", Publishing: amqp.Publishing{Headers: headers, DeliveryMode: amqp.Persistent}}
	}
	kinds := []struct {
		message confirm.Message
		want    error
	}{
		{confirm.Message{Key: "open"}, nil}, {confirm.Message{Key: "nowhere"}, confirm.ErrUnroutable},
		{confirm.Message{Key: "full"}, confirm.ErrNacked}, {byHeaders("a"), nil}, {byHeaders("b"), confirm.ErrUnroutable},
	}
	receipts := make([]*confirm.Receipt, 3000)
	for i := range receipts {
		receipts[i] = must(pipeline.Send(t.Context(), kinds[i%len(kinds)].message))
	}
	for i, receipt := range receipts {
		wantError(t, receipt.Wait(t.Context()), kinds[i%len(kinds)].want)
	}
	wantEqual(t, v.ready("open"), len(receipts)*2/len(kinds))
}

func TestPipelineKeepsOrderAndFinishesAfterClose(t *testing.T) {
	v := newVHost(t)
	v.queue("q", nil)
	pipeline := v.pipeline(v.config)
	var last *confirm.Receipt
	for i := range 3000 {
		last = must(pipeline.Send(t.Context(), confirm.Message{Key: "q", Publishing: amqp.Publishing{MessageId: strconv.Itoa(i)}}))
	}
	pipeline.Close()
	wantError(t, pipeline.Publish(t.Context(), confirm.Message{Key: "q"}), confirm.ErrNotSent)
	wantError(t, last.Wait(t.Context()), nil)
	for i, d := range v.take("q", 3000) {
		wantEqual(t, d.MessageId, strconv.Itoa(i))
	}
}

func TestPipelineRefusesWhatWouldCloseItsChannel(t *testing.T) {
	v := newVHost(t)
	v.queue("q", nil)
	pipeline := v.pipeline(v.config)
	long, loop := strings.Repeat("x", 256), amqp.Table{}
	loop["self"] = loop
	for want, publishing := range map[string]amqp.Publishing{
		"message id has 256":   {MessageId: long},
		"time to live":         {Expiration: "-1"},
		"header name has 256":  {Headers: amqp.Table{long: 1}},
		"move the data":        {Headers: amqp.Table{"big": strings.Repeat("x", 200_000)}},
		`"CC" must be`:         {Headers: amqp.Table{"CC": "q"}},
		"cannot carry a []str": {Headers: amqp.Table{"list": []string{"a"}}},
		"int64":                {Headers: amqp.Table{"n": 1 << 40}},
		"nested too deeply":    {Headers: loop},
	} {
		wantError(t, pipeline.Publish(t.Context(), confirm.Message{Key: "q", Publishing: publishing}), confirm.ErrInvalidMessage, want)
	}
	// The largest headers that pass the check pass the broker too.
	for size := 128 << 10; ; size-- {
		err := pipeline.Publish(t.Context(), confirm.Message{Key: "q", Publishing: amqp.Publishing{Headers: amqp.Table{"big": make([]byte, size)}}})
		if !errors.Is(err, confirm.ErrInvalidMessage) {
			wantError(t, err, nil)
			break
		}
	}
}

func TestPipelineEndsOnMissingExchange(t *testing.T) {
	v := newVHost(t)
	pipeline := v.pipeline(v.config)
	wantError(t, pipeline.Publish(t.Context(), confirm.Message{Exchange: "gone"}), confirm.ErrUnconfirmed, "no exchange 'gone'")
	wantEqual(t, pipeline.IsClosed(), true)
	wantError(t, pipeline.Publish(t.Context(), confirm.Message{Key: "q"}), confirm.ErrNotSent)
}

func TestPipelineWindowIsBounded(t *testing.T) {
	v := newVHost(t)
	v.queue("q", nil)
	proxy, config := v.proxied()
	pipeline := v.pipeline(config)
	proxy.Stall()
	var receipts []*confirm.Receipt
	for message := (confirm.Message{Key: "q", Publishing: amqp.Publishing{Body: make([]byte, 1<<20)}}); len(receipts) < 100; {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		receipt, err := pipeline.Send(ctx, message)
		cancel()
		if err != nil {
			wantError(t, err, confirm.ErrNotSent, "deadline")
			break
		}
		receipts = append(receipts, receipt)
	}
	wantEqual(t, len(receipts), 31)
	proxy.Cut()
	wantError(t, receipts[0].Wait(t.Context()), confirm.ErrUnconfirmed)
	wantError(t, receipts[30].Wait(t.Context()), confirm.ErrNotSent)
}
