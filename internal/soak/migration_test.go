//go:build soak

package soak

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

const backlog = 20_000

func (c cluster) workOfType(queueType string) reconcile.Options {
	options := c.file(fmt.Sprintf("{name: work, type: %s, retry: [200ms], bindings: [events]}", queueType))
	options.Migrate = true
	return options
}

// busyQueue has a backlog and four publishers, and no subscriber yet.
func (c cluster) busyQueue(queueType string) *traffic {
	c.converge(c.workOfType(queueType))
	t := c.publish(0)
	publisher, err := rmq.NewPublisher[int64](c.Context(), t.client, rmq.Route{Exchange: "events", Key: "work"})
	c.must(err)
	ids := make([]int64, backlog)
	for i := range ids {
		ids[i] = -int64(20*i + 1) // none that the subscriber fails
	}
	c.must(publisher.PublishBatch(c.Context(), ids))
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.confirmed = append(t.confirmed, ids...)
	return t
}

// midway starts a migration, calls strike once the backlog has begun to move, and waits for the run to end.
func (c cluster) midway(options reconcile.Options, strike func()) {
	ctx, cancel := context.WithTimeout(c.Context(), 4*time.Minute)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- reconcile.Ensure(ctx, options) }()
	channel := c.nodes[0].Channel(c, c.vhost)
	testbroker.Eventually(c, "the backlog moves", func() bool { return len(ended) > 0 || testbroker.Ready(c, channel, "work") < backlog*3/4 })
	if len(ended) > 0 {
		c.Fatal("the migration ended before the fault:", <-ended)
	}
	strike()
	c.Log("the run ended with:", <-ended)
	if ctx.Err() != nil {
		c.Error("the run hung")
	}
}

// finish reruns, and checks that no message is lost and no helper is left.
func (t *traffic) finish(options reconcile.Options) {
	t.converge(options)
	for _, list := range []string{"queues", "exchanges", "policies"} {
		if left := t.nodes[0].API(t, http.MethodGet, testbroker.Path(list, t.vhost)+"?disable_stats=true&columns=name", ""); strings.Contains(string(left), wire.MigrationPrefix) {
			t.Errorf("helpers are left: %s", left)
		}
	}
	t.flows()
	t.subscribe()
	t.settle()
}

// nodeDiesDuringMigration kills the node that leads the queue, which is also the one that the run is connected to.
func nodeDiesDuringMigration(c cluster, from, to string) {
	t, options := c.busyQueue(from), c.workOfType(to)
	leader := c.leaderOf("work")
	options.Connection = c.config(slices.Index(c.nodes, leader))
	c.midway(options, func() { c.must(leader.Kill()) })
	c.revive(leader)
	t.finish(options)
}

// pauseAcrossNodes has a client on each node send through the default exchange while the queue becomes a quorum queue.
func pauseAcrossNodes(c cluster) {
	c.converge(c.workOfType("classic"))
	app := c.nodes[0].User(c, c.vhost, testbroker.Access{Write: ".*"})
	var confirmed sync.Map
	var publishing sync.WaitGroup
	ctx, stop := context.WithCancel(c.Context())
	defer publishing.Wait()
	defer stop()
	for _, node := range c.nodes {
		app.Hosts = []string{node.AMQPAddress()}
		endpoint, err := app.Resolve(rmq.Config{})
		c.must(err)
		publishing.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				sendDirectly(ctx, endpoint, &confirmed)
			}
		})
	}
	options := c.workOfType("quorum")
	if err := reconcile.Ensure(c.Context(), options); !errors.Is(err, reconcile.ErrBlocked) {
		c.Fatal("without a pause the run ended with:", err)
	}
	options.PauseClients = true
	c.converge(options)
	stop()
	publishing.Wait()

	ledger := &account{cluster: c, queue: "work", channel: c.nodes[0].Channel(c, c.vhost), owed: map[string]bool{}}
	for id := range confirmed.Range {
		ledger.owed[id.(string)] = true
	}
	if sent, lost := len(ledger.owed), ledger.audit(); lost > 0 || sent == 0 {
		c.Errorf("%d of %d confirmed messages are lost", lost, sent)
	}
}

// sendDirectly goes on until its connection ends. It asks for no returns, so what the broker drops counts as confirmed.
func sendDirectly(ctx context.Context, endpoint rmq.Endpoint, confirmed *sync.Map) {
	conn, err := endpoint.Dial(ctx)
	if err != nil {
		return
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil || channel.Confirm(false) != nil {
		return
	}
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		id := rand.Text()
		confirmation, err := channel.PublishWithDeferredConfirm("", "work", false, false, amqp.Publishing{MessageId: id, DeliveryMode: amqp.Persistent})
		if err != nil || !confirmation.Wait() {
			return
		}
		confirmed.Store(id, true)
	}
}

func migrationThroughFlakyProxy(c cluster) {
	t, options := c.busyQueue("classic"), c.workOfType("quorum")
	c.must(reconcile.Ensure(c.Context(), c.flaky(options)))
	t.finish(options)
}

func alarmDuringMigration(c cluster) {
	t, options := c.busyQueue("classic"), c.workOfType("quorum")
	options.DrainTimeout = 10 * time.Second
	c.midway(options, func() {
		_, err := c.nodes[1].Control(memoryAlarm.setting, memoryAlarm.raise)
		c.must(err)
	})
	_, err := c.nodes[1].Control(memoryAlarm.setting, memoryAlarm.clear)
	c.must(err)
	t.finish(options)
}
