package wire

import (
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The names are spelled out because stored messages depend on them.
func TestStoredHeaders(t *testing.T) {
	deaths := []any{amqp.Table{"queue": "delay", "reason": "expired", "exchange": "orders", "routing-keys": []any{"placed"}}}
	d := amqp.Delivery{Exchange: "after-delay", RoutingKey: "q", UserId: "shop", Expiration: "500", Headers: amqp.Table{
		"tenant": "a", "CC": []any{"k"}, "BCC": []any{"k"}, "x-death": deaths, "x-delivery-count": int64(2),
	}}
	p := Republish(&d, "billing")
	failure := Failure{Queue: "q", Error: "declined", Attempts: 3, Time: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}
	StampFailure(&p, failure)
	want := amqp.Publishing{Headers: amqp.Table{
		"tenant": "a", "x-sprmq-cc": []any{"k"}, "x-sprmq-death": deaths, "x-sprmq-user-id": "shop",
		"x-sprmq-exchange": "orders", "x-sprmq-routing-key": "placed",
		"x-sprmq-queue": "q", "x-sprmq-error": "declined", "x-sprmq-attempts": int32(3), "x-sprmq-failed-at": "2030-01-02T03:04:05Z",
	}}
	if !reflect.DeepEqual(p, want) || len(d.Headers) != 5 {
		t.Fatalf("got %v\nwant %v", p, want)
	}
	dead := amqp.Delivery{Exchange: "q.dlx", RoutingKey: "q", Headers: p.Headers}
	if got := ReadOrigin(&dead); got != (Origin{"orders", "placed", failure}) {
		t.Fatalf("the dead letter reads as %v", got)
	}
	replayed := Republish(&dead, "billing")
	ClearFailure(&replayed)
	if got := ReadOrigin(&amqp.Delivery{Headers: replayed.Headers}); got != (Origin{Exchange: "orders", Key: "placed"}) {
		t.Fatalf("the replayed message reads as %v", got)
	}
}

func TestMoveKeepsExpirationAndOwnUser(t *testing.T) {
	held := Republish(&amqp.Delivery{RoutingKey: "q", Expiration: "500", UserId: "me"}, "me")
	back := Republish(&amqp.Delivery{Exchange: "carrier", Headers: held.Headers, UserId: held.UserId}, "me")
	RestoreExpiration(&back)
	want := amqp.Publishing{Expiration: "500", UserId: "me", Headers: amqp.Table{HeaderExchange: "", HeaderRoutingKey: "q"}}
	if held.Expiration != "" || !reflect.DeepEqual(back, want) {
		t.Fatalf("held %v, then %v", held, back)
	}
}

func TestLongErrorStaysText(t *testing.T) {
	p := Republish(&amqp.Delivery{}, "")
	StampFailure(&p, Failure{Error: strings.Repeat("€", 100_000)})
	if got := text(p.Headers, HeaderError); len(got) != 1023 || !utf8.ValidString(got) {
		t.Fatalf("kept %d bytes", len(got))
	}
}

func TestRetryCount(t *testing.T) {
	for value, want := range map[any]int{int32(2): 2, int64(3): 3, uint8(4): 4, "5": 5, "many": 0, int32(-1): 0, nil: 0, int64(1 << 40): 1<<31 - 2} {
		if got := RetryCount(amqp.Table{"x-retry-count": value}, "q"); got != want {
			t.Errorf("%#v reads as %d, want %d", value, got, want)
		}
	}
	if got := RetryCount(amqp.Table{HeaderRetryCount: int32(2), HeaderQueue: "other"}, "q"); got != 0 {
		t.Errorf("%d retries of another queue count", got)
	}
}
