package lint_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/lint"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func TestMain(m *testing.M) { testbroker.Main(m) }

// file declares one vhost with the keys in body, which is in flow style.
func file(vhost, body string) []byte {
	return fmt.Appendf(nil, "debugQueues: {enabled: true, ttl: 1m}\nvirtualHosts: [{name: %s,\n %s}]", vhost, body)
}

func load(t *testing.T, content []byte) *topology.Topology {
	t.Helper()
	m := manifest.Load([]manifest.File{{Name: "t.yaml", Content: content}}, func(string) string { return "" })
	if !m.Valid() {
		t.Fatal(m.Diagnostics)
	}
	return m.Topology
}

func check(t *testing.T, body string) []topology.Diagnostic {
	t.Helper()
	return lint.Check(load(t, file("v", body)))
}

func codes(diagnostics []topology.Diagnostic) string {
	var found []string
	for _, d := range diagnostics {
		found = append(found, d.Code)
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func options(b *testbroker.Broker, vhost, body string) reconcile.Options {
	return reconcile.Options{YAML: file(vhost, body), Connection: b.Config(vhost), Logger: slog.New(slog.DiscardHandler)}
}

// apply puts body in a new vhost of the shared broker.
func apply(t *testing.T, body string) (*reconcile.Result, *amqp.Channel) {
	t.Helper()
	b := testbroker.Shared(t)
	vhost := b.VHostName(t)
	result, err := reconcile.Apply(t.Context(), options(b, vhost, body))
	if err != nil {
		t.Fatal(err, result.Diagnostics)
	}
	return result, b.Channel(t, vhost)
}
