//go:build soak

package soak

import (
	"bytes"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const (
	classicQueue = "{name: classic%d, bindings: [events]}"
	quorumQueue  = "{name: quorum%d, type: quorum, arguments: {x-delivery-limit: 2147483647}, bindings: [events]}"
)

func leadersAreSpread(c cluster) {
	c.converge(c.file(numbered(30, quorumQueue)...))
	leaders := map[string]int{}
	for _, queue := range c.queues() {
		leaders[queue.Leader]++
	}
	c.Log("leaders:", leaders)
	for _, node := range c.nodes {
		if leaders[node.NodeName()] < 5 {
			c.Errorf("%s leads too few of the 30 queues", node.NodeName())
		}
	}
}

func applyThroughFlakyProxy(c cluster) {
	options := c.file(slices.Concat(numbered(40, classicQueue), numbered(5, quorumQueue))...)
	flaky := c.flaky(options)
	flaky.Transport = reconcile.TransportHTTP
	c.must(reconcile.Ensure(c.Context(), flaky))
	_, err := reconcile.Drift(c.Context(), options)
	c.must(err)
}

// downNodesQueues holds that a queue which cannot answer is neither missing nor empty.
func downNodesQueues(c cluster) {
	options, home := c.file("{name: jobs, bindings: [events]}"), c.nodes[2]
	options.Connection, options.Transport = c.config(2), reconcile.TransportAMQP
	options.Connection.Hosts = options.Connection.Hosts[:1]
	c.converge(options)
	testbroker.Publish(c, home.Channel(c, c.vhost), "events", "jobs", amqp.Publishing{DeliveryMode: amqp.Persistent})
	c.must(home.Kill())
	testbroker.Eventually(c, "the queue is seen to be down", func() bool {
		return !slices.ContainsFunc(c.queues(), func(queue queueRow) bool { return queue.State == "running" })
	})

	if result, err := reconcile.Drift(c.Context(), c.file("{name: jobs, bindings: [events]}")); err != nil {
		c.Errorf("%v: %+v", err, result.Summary())
	}
	pruning := c.file()
	pruning.Prune = true
	if _, err := reconcile.Apply(c.Context(), pruning); !errors.Is(err, reconcile.ErrBlocked) {
		c.Errorf("pruning the queue gave %v", err)
	}
	c.revive(home)
	if left := testbroker.Ready(c, home.Channel(c, c.vhost), "jobs"); left != 1 {
		c.Errorf("the queue holds %d messages", left)
	}
}

func queueLedElsewhereIsCounted(c cluster) {
	c.converge(c.file())
	leader := c.nodes[1].Channel(c, c.vhost)
	_, err := leader.QueueDeclare("jobs", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	c.must(err)
	testbroker.Publish(c, leader, "", "jobs", make([]amqp.Publishing, 100)...)

	for _, transport := range []reconcile.Transport{reconcile.TransportHTTP, reconcile.TransportAuto} {
		pruning := c.file()
		pruning.Connection, pruning.Transport, pruning.Prune = c.config(2), transport, true
		result, err := reconcile.Apply(c.Context(), pruning)
		if !errors.Is(err, reconcile.ErrBlocked) {
			c.Fatalf("pruning over %s gave %v", transport, err)
		}
		if load := result.Plans[0].Changes[0].Load; load.Messages != 100 {
			c.Errorf("over %s the plan shows %s", transport, load)
		}
	}
}

// atLine calls do once, when the log has had count lines that hold text.
type atLine struct {
	text  string
	count int64
	do    func()
	seen  atomic.Int64
}

func (a *atLine) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(a.text)) && a.seen.Add(1) == a.count {
		a.do()
	}
	return len(line), nil
}

func (a *atLine) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(a, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func nodeDiesDuringApply(c cluster, victim int) {
	options := c.file(slices.Concat(numbered(500, classicQueue), numbered(10, quorumQueue))...)
	struck := options
	struck.Connection = c.config(victim)
	struck.Connection.Hosts = struck.Connection.Hosts[:1]
	kill := &atLine{text: "written", count: 100, do: func() { _ = c.nodes[victim].Kill() }}
	struck.Logger = kill.logger()
	start := time.Now()
	result, err := reconcile.Apply(c.Context(), struck)
	if took := time.Since(start); took > 3*time.Minute {
		c.Errorf("the run hung for %s", took)
	}
	c.Logf("%d done, %d not done, %d unknown: %v", result.Count(topology.Done), result.Count(topology.NotDone), result.Count(topology.Unknown), err)
	if kill.seen.Load() < kill.count {
		c.Fatal("the node was never killed")
	}
	c.revive(c.nodes[victim])

	after, planErr := reconcile.Plan(c.Context(), options)
	c.must(planErr)
	for _, change := range result.Plans[0].Changes {
		missing := slices.ContainsFunc(after.Plans[0].Changes, func(left topology.Change) bool { return left.Target == change.Target })
		if change.Outcome == topology.Done && missing {
			c.Errorf("%s was reported as done, and is missing", change.Target)
		}
	}
	c.converge(options)
}
