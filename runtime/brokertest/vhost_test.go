package brokertest

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func TestMain(m *testing.M) { testbroker.Main(m) }

// vhost is one test's part of the broker.
type vhost struct {
	t      *testing.T
	broker *testbroker.Broker
	name   string
	// channel is the administrator's.
	channel *amqp.Channel
	// config logs in as a service does: it may not configure anything.
	config rmq.Config
}

func newVHost(t *testing.T) *vhost {
	t.Parallel()
	return vhostOn(t, testbroker.Shared(t))
}

func vhostOn(t *testing.T, broker *testbroker.Broker) *vhost {
	v := &vhost{t: t, broker: broker, name: broker.VHost(t)}
	v.channel = broker.Channel(t, v.name)
	v.config = broker.User(t, v.name, testbroker.Access{Configure: "^$", Write: ".*", Read: ".*"})
	v.config.Logger = slog.New(slog.DiscardHandler)
	return v
}

func (v *vhost) proxied() (*testbroker.Proxy, rmq.Config) {
	proxy, config := testbroker.StartProxy(v.t, v.broker.AMQPPort), v.config
	config.Hosts = []string{proxy.Address()}
	return proxy, config
}

func (v *vhost) queue(name string, arguments amqp.Table) {
	must(v.channel.QueueDeclare(name, true, false, false, false, arguments))
}

func (v *vhost) ready(queue string) int { return testbroker.Ready(v.t, v.channel, queue) }

// take waits for count messages and removes them.
func (v *vhost) take(queue string, count int) []amqp.Delivery {
	v.t.Helper()
	deliveries := must(v.channel.Consume(queue, "take", true, false, false, false, nil))
	defer v.channel.Cancel("take", false) //nolint:errcheck // the next call on the channel would report it
	taken := make([]amqp.Delivery, count)
	for i := range taken {
		taken[i] = receive(v.t, deliveries)
	}
	return taken
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(time.Minute):
		t.Fatal("nothing arrived in a minute")
		panic("unreachable")
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func wantError(t *testing.T, got, want error, phrases ...string) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
	for _, phrase := range phrases {
		if !strings.Contains(got.Error(), phrase) {
			t.Fatalf("error %q does not say %q", got, phrase)
		}
	}
}
