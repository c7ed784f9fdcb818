package manifest_test

import (
	"slices"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func TestShorthands(t *testing.T) {
	for _, tc := range []struct{ name, file, want string }{
		{"retry implies a dead-letter queue", inQueue("retry: [5s, {name: slow, delay: '00:01:00'}]"), `
exchange q.dlx type="direct"
exchange q.retry type="direct"
queue q dlx="q.dlx" dlk="q"
queue q.dlq
queue q.retry.slow dlx="q.retry" dlk="q" ttl=60000
queue q.retry.step1 dlx="q.retry" dlk="q" ttl=5000
binding q.dlx -> q.dlq (q)
binding q.retry -> q (q)
binding q.retry -> q.retry.slow (q.retry.slow)
binding q.retry -> q.retry.slow (q.retry.step2)
binding q.retry -> q.retry.step1 (q.retry.step1)`},
		{"quorum companions lose nothing", inQueue("type: Quorum, retry: [1s], deadLetter: {ttl: 7d, exchangeType: fanout}"), `
exchange q.dlx type="fanout"
exchange q.retry type="direct"
queue q dlx="q.dlx" dlk="q" type="quorum"
queue q.dlq x-delivery-limit=2147483647 ttl=604800000 type="quorum"
queue q.retry.step1 dlx="q.retry" dlk="q" x-dead-letter-strategy="at-least-once" ttl=1000 x-overflow="reject-publish" type="quorum"
binding q.dlx -> q.dlq (q)
binding q.retry -> q (q)
binding q.retry -> q.retry.step1 (q.retry.step1)`},
		{"naming", "naming: {separator: _, retryExchangeSuffix: rx, retryQueueSuffix: rq, deadLetterExchangeSuffix: dx, deadLetterQueueSuffix: dq, stepTokenPrefix: s}\n" + inQueue("retry: [1s]"), `
exchange q_dx type="direct"
exchange q_rx type="direct"
queue q dlx="q_dx" dlk="q"
queue q_dq
queue q_rq_s1 dlx="q_rx" dlk="q" ttl=1000
binding q_dx -> q_dq (q)
binding q_rx -> q (q)
binding q_rx -> q_rq_s1 (q.retry.step1)
binding q_rx -> q_rq_s1 (q_rq_s1)`},
		{"into another queue", inVHost("queues: [{name: a, ttl: 5m, deadLetter: {destinationType: queue, queueName: b}}, {name: b}]"), `
queue a dlx="" dlk="b" ttl=300000
queue b`},
		{"defaults, overridden and shared", inVHost(`queueDefaults: {deadLetter: {exchangeName: dlx, queueName: dead}},
			queues: [{name: a}, {name: b}, {name: c, deadLetter: false}, {name: dead, ttl: 1s}, {name: s, type: stream}]`), `
exchange dlx type="direct"
queue a dlx="dlx" dlk="a"
queue b dlx="dlx" dlk="b"
queue c
queue dead ttl=1000
queue s type="stream"
binding dlx -> dead (a)
binding dlx -> dead (b)`},
		{"default types", inVHost("defaultQueueType: quorum, queues: [{name: a}, {name: b, type: classic}, {name: c, arguments: {x-queue-type: stream}}]"), `
queue a type="quorum"
queue b
queue c type="stream"`},
		{"bindings on the queue", inQueue(`bindings: [amq.direct, {exchange: amq.topic, routingKeys: [a.*, "#"]}, {exchange: amq.headers, match: any, headers: {tier: 2, code: "2"}}]`), `
queue q
binding amq.direct -> q (q)
binding amq.headers -> q {code: "2", tier: 2, x-match: "any"}
binding amq.topic -> q (#)
binding amq.topic -> q (a.*)`},
		{"unroutable spares generated exchanges", inVHost("unroutable: true, exchanges: [{name: a}, {name: b, unroutable: false}], queues: [{name: q, deadLetter: true}]"), `
exchange a alternate-exchange="unroutable" type="topic"
exchange b type="topic"
exchange q.dlx type="direct"
exchange unroutable type="fanout"
queue q dlx="q.dlx" dlk="q"
queue q.dlq
queue unroutable
binding q.dlx -> q.dlq (q)
binding unroutable -> unroutable`},
		{"delay takes the bindings", inVHost("queues: [{name: q, delay: 2s, bindings: [amq.direct]}], bindings: [{sourceExchange: amq.fanout, destination: q}]"), `
exchange q.delay type="fanout"
queue q
queue q.delay dlx="q.delay" ttl=2000
binding amq.direct -> q.delay (q)
binding amq.fanout -> q.delay
binding q.delay -> q`},
		{"partitions", inQueue("partitions: 2"), `
exchange q.partitions type="direct"
queue q.p0 x-single-active-consumer=true
queue q.p1 x-single-active-consumer=true
binding q.partitions -> q.p0 (q.p0)
binding q.partitions -> q.p1 (q.p1)`},
		{"debug queues see what their subject does", "debugQueues: {enabled: true, ttl: 1m}\n" + inVHost(`exchanges: [{name: d, type: direct, debugQueue: true}, {name: t, debugQueue: true}],
			queues: [{name: q, debugQueue: true, bindings: [d, {exchange: amq.headers, headers: {a: 1}}]}]`), `
exchange d type="direct"
exchange t type="topic"
queue d.debug ttl=60000
queue q
queue q.debug ttl=60000
queue t.debug ttl=60000
binding amq.headers -> q {a: 1, x-match: "all"}
binding amq.headers -> q.debug {a: 1, x-match: "all"}
binding d -> d.debug (q)
binding d -> q (q)
binding d -> q.debug (q)
binding t -> t.debug (#)`},
		{"the nearest rights win", "defaultPermissions: {read: a}\nusers: [{name: a}, {name: b, permissions: {write: b}}, {name: c}]\n" + inVHost("permissions: [{user: c, configure: c}]"), `
user a
user b
user c
permission a configure="" read="a" write=""
permission b configure="" read="" write="b"
permission c configure="c" read="" write=""`},
	} {
		t.Run(tc.name, func(t *testing.T) { wantListing(t, mustLoad(t, tc.file), tc.want) })
	}
}

func TestOnlyKindsThatTheFileNamesAreMentioned(t *testing.T) {
	got := mustLoad(t, inVHost("policies: [], queues: [{name: q}]")).Topology.Mentioned
	if want := []topology.Scope{{Kind: topology.KindPolicy, VHost: "v"}}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

const (
	east = "location: {name: east, federationUri: ['amqp://u:p@e1.invalid/', 'amqps://u:p@e2.invalid?heartbeat=5']}\nbroker: {managementUrl: 'http://e1.invalid'}\nvariables: {HERE: e}\n"
	west = "location: {name: west, federationUri: 'amqp://w.invalid'}\nbroker: {managementUrl: 'http://w.invalid'}\nvariables: {HERE: w}\n"
)

func TestLocations(t *testing.T) {
	m := mustLoad(t, "virtualHosts: [{name: /, mesh: {exchanges: ^in$}, queues: [{name: 'q.${HERE}'}]}]", east, west+"virtualHosts: [{name: /, queues: [{name: own}]}]")
	if len(m.Locations) != 2 || m.Locations[1].Location != "west" || m.Locations[1].Broker.ManagementURL != "http://w.invalid" {
		t.Fatalf("got %+v", m.Locations)
	}
	const policy = `policy mesh apply-to="exchanges" definition.federation-upstream-set="all" pattern="^in$" priority=0`
	wantListing(t, m.Locations[0], policy+`
queue q.e
federation upstream west options.resource-cleanup-mode="never" uri=["amqp://w.invalid/%2F"]`)
	wantListing(t, m.Locations[1], policy+`
queue own
queue q.w
federation upstream east options.resource-cleanup-mode="never" uri=["amqp://***@e1.invalid/%2F", "amqps://***@e2.invalid/%2F?heartbeat=5"]`)
}
