//go:build soak

package soak

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func TestMain(m *testing.M) { testbroker.Main(m) }

// cluster is one scenario's view: the nodes, and a vhost of its own.
type cluster struct {
	*testing.T
	nodes []*testbroker.Broker
	vhost string
}

// TestCluster runs the scenarios in turn on one cluster. Each leaves every node running.
func TestCluster(t *testing.T) {
	nodes := testbroker.StartCluster(t, 3, testbroker.Options{Plugins: []string{"rabbitmq_management"}})
	for _, scenario := range []struct {
		name  string
		run   func(cluster)
		short bool
	}{
		{"leaders are spread", leadersAreSpread, true},
		{"apply through a flaky proxy", applyThroughFlakyProxy, true},
		{"a quorum queue that another node leads", queueLedElsewhereIsCounted, true},
		{"the ledger", editsLoseNothing, true},
		{"a pause across the nodes", pauseAcrossNodes, true},
		{"a down node's queues", downNodesQueues, true},
		{"the AMQP node dies during apply", func(c cluster) { nodeDiesDuringApply(c, 1) }, false},
		{"the management node dies during apply", func(c cluster) { nodeDiesDuringApply(c, 0) }, false},
		{"the leader dies under load", leaderDiesUnderLoad, true},
		{"the leader dies during a migration", func(c cluster) { nodeDiesDuringMigration(c, "quorum", "classic") }, false},
		{"the migrating node dies", func(c cluster) { nodeDiesDuringMigration(c, "classic", "quorum") }, true},
		{"a migration through a flaky proxy", migrationThroughFlakyProxy, false},
		{"an alarm during a migration", alarmDuringMigration, false},
		{"memory alarm under load", func(c cluster) { alarmUnderLoad(c, memoryAlarm) }, false},
		{"disk alarm under load", func(c cluster) { alarmUnderLoad(c, diskAlarm) }, false},
	} {
		if scenario.short || !testing.Short() {
			t.Run(scenario.name, func(t *testing.T) { scenario.run(cluster{t, nodes, nodes[0].VHostName(t)}) })
		}
	}
}

func (c cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// config reaches the management API of the first node, and AMQP on any, starting with first.
func (c cluster) config(first int) rmq.Config {
	config := c.nodes[0].Config(c.vhost)
	config.Hosts, config.Logger = nil, slog.New(slog.NewTextHandler(c.Output(), nil))
	for i := range c.nodes {
		config.Hosts = append(config.Hosts, c.nodes[(first+i)%len(c.nodes)].AMQPAddress())
	}
	return config
}

// file is a topology with one exchange, events, and these entries of queues.
func (c cluster) file(queues ...string) reconcile.Options {
	return reconcile.Options{
		Connection: c.config(0), Timeout: 10 * time.Second,
		YAML: fmt.Appendf(nil, "virtualHosts: [{name: %s, exchanges: [{name: events}], queues: [%s]}]", c.vhost, strings.Join(queues, ", ")),
	}
}

func numbered(count int, entry string) (entries []string) {
	for i := range count {
		entries = append(entries, fmt.Sprintf(entry, i))
	}
	return entries
}

// converge is the rerun: once the cluster is whole, one apply must finish the job.
func (c cluster) converge(options reconcile.Options) {
	c.Helper()
	c.must(reconcile.Ensure(c.Context(), options))
	result, err := reconcile.Drift(c.Context(), options)
	if err != nil {
		c.Fatalf("%v: %+v", err, result.Summary())
	}
}

type queueRow struct {
	Name, Leader, Node, State string
}

func (c cluster) queues() []queueRow {
	return testbroker.Get[[]queueRow](c, c.nodes[0], testbroker.Path("queues", c.vhost)+"?disable_stats=true")
}

func (c cluster) leaderOf(queue string) *testbroker.Broker {
	rows := c.queues()
	row := rows[slices.IndexFunc(rows, func(row queueRow) bool { return row.Name == queue })]
	leader := cmp.Or(row.Leader, row.Node)
	return c.nodes[slices.IndexFunc(c.nodes, func(node *testbroker.Broker) bool { return node.NodeName() == leader })]
}

// revive restarts a killed node, and waits until the first node sees the vhost run everywhere.
func (c cluster) revive(node *testbroker.Broker) {
	c.Helper()
	c.must(node.Restart())
	testbroker.Eventually(c, "the vhost runs on every node", func() bool {
		vhost, err := c.nodes[0].Call(http.MethodGet, testbroker.Path("vhosts", c.vhost)+"?disable_stats=true", "")
		return err == nil && strings.Count(string(vhost), `"running"`) == len(c.nodes)
	})
}

// flaky puts a proxy before the management API that delays every call, and
// answers a fifth of them with 502, half of those after passing the call on.
func (c cluster) flaky(options reconcile.Options) reconcile.Options {
	target, err := url.Parse(options.Connection.ManagementURL)
	c.must(err)
	next := httputil.NewSingleHostReverseProxy(target)
	var mutex sync.Mutex
	random := rand.New(rand.NewPCG(8, 8))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		fate, delay := random.IntN(10), time.Duration(random.IntN(40))*time.Millisecond
		mutex.Unlock()
		time.Sleep(delay)
		if fate > 1 {
			next.ServeHTTP(w, r)
			return
		}
		if fate == 0 {
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		http.Error(w, "<html>Bad Gateway</html>", http.StatusBadGateway)
	}))
	c.Cleanup(proxy.Close)
	options.Connection.ManagementURL = proxy.URL
	return options
}
