// Command apply times the reconciler against the plainest direct way to do
// the same. Its arguments pick parts: goals, large, modes, wide, latency.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

var (
	standard = shape{vhosts: 1, queues: 1000}

	queues = flag.Int("queues", standard.queues, "the size of the part modes")
	vhosts = flag.Int("vhosts", standard.vhosts, "how many vhosts its queues are spread over")
	rounds = flag.Int("rounds", 3, "the turns that each of its rivals gets")
)

func main() {
	flag.Parse()
	testbroker.ClearEnvironment()
	for _, part := range []struct {
		name string
		run  func(*testbroker.Broker)
	}{{"goals", goals}, {"large", large}, {"modes", modes}, {"wide", wide}, {"latency", latency}} {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), part.name) {
			broker := bench.Must(testbroker.Launch(testbroker.Options{}))
			part.run(broker)
			broker.Close()
		}
	}
}

func goals(b *testbroker.Broker) {
	bench.Section("Apply and plan")
	for _, s := range []shape{standard, {vhosts: 1, queues: 1000, quorum: 30}} {
		r := newRig(b, b, s)
		times := bench.Medians(5, r.fromEmpty(r.sprmq("apply")), r.fromEmpty(r.importing()), r.fromEmpty(r.inTurn(r.create...)))
		bench.Faster(fmt.Sprintf("apply, %s / definitions import", s), times[0], times[1], 2)
		bench.Faster(fmt.Sprintf("apply, %s / one call at a time", s), times[0], times[2], 5)
		r.comparePlan(9)
		r.close()
	}
}

func (r *rig) comparePlan(rounds int) {
	r.fill()
	times := bench.Medians(rounds, r.sprmq("plan"), r.listing())
	bench.Within(fmt.Sprintf("unchanged plan, %s / raw lists", r.shape), times[0], times[1], 1.5)
}

func (r *rig) compareApply(rounds int, goal float64) {
	times := bench.Medians(rounds, r.fromEmpty(r.sprmq("apply")), r.fromEmpty(r.importing()))
	bench.Faster(fmt.Sprintf("apply, %s / definitions import", r.shape), times[0], times[1], goal)
}

func large(b *testbroker.Broker) {
	bench.Section("Ten times the size")
	r := newRig(b, b, shape{vhosts: 1, queues: 10_000})
	defer r.close()
	r.compareApply(1, 2)
	r.comparePlan(3)
	bench.Memory("peak memory of apply and plan", r.peakBytes, 200)
}

func modes(b *testbroker.Broker) {
	r := newRig(b, b, shape{vhosts: *vhosts, queues: *queues})
	defer r.close()
	bench.Section("The other modes, " + r.String())
	faster := func(name string, ours, baseline bench.Trial) {
		times := bench.Medians(*rounds, ours, baseline)
		bench.Faster(name, times[0], times[1], 0)
	}
	const consent, approve = "--allow-destructive", "--auto-approve"
	faster("apply over HTTP alone / definitions import", r.fromEmpty(r.sprmq("apply", "--transport=http")), r.fromEmpty(r.importing()))
	faster("apply through the Go API / definitions import", r.fromEmpty(func() time.Duration {
		options := reconcile.Options{YAML: []byte(r.yaml()), Connection: b.Config(""), Logger: slog.New(slog.DiscardHandler)}
		return bench.Time(func() { bench.Check(reconcile.Ensure(context.Background(), options)) })
	}), r.fromEmpty(r.importing()))
	r.fill()
	faster("export / GET of the vhost's definitions", r.sprmq("export"), r.inTurn(r.perVHost(http.MethodGet, "definitions/%s")...))
	faster("purge / one call at a time", r.sprmq("purge", consent, approve), r.inTurn(r.purges...))
	faster("prune all, each proven empty / one blind call at a time", r.fromFull(r.sprmq("apply", "--file=empty.yaml", "--prune")), r.fromFull(r.inTurn(r.remove...)))
	faster("destroy / DELETE of the vhost", r.fromFull(r.sprmq("destroy", consent, approve)), r.fromFull(r.inTurn(r.perVHost(http.MethodDelete, "vhosts/%s")...)))
}

func wide(b *testbroker.Broker) {
	bench.Section("Other shapes")
	for _, s := range []shape{{vhosts: 1, queues: 10}, {vhosts: 1, queues: 250, retries: true}, {vhosts: 200, queues: 1000}} {
		r := newRig(b, b, s)
		r.compareApply(3, 2)
		r.comparePlan(5)
		r.close()
	}
}

func latency(b *testbroker.Broker) {
	bench.Section("With 20 ms added to each round trip")
	far := *b
	for _, port := range []*int{&far.AMQPPort, &far.ManagementPort} {
		proxy := bench.Must(testbroker.NewProxy(*port))
		defer proxy.Close()
		proxy.SetLatency(10 * time.Millisecond)
		_, number, _ := net.SplitHostPort(proxy.Address())
		*port = bench.Must(strconv.Atoi(number))
	}
	r := newRig(b, &far, standard)
	times := bench.Medians(1, r.fromEmpty(r.sprmq("apply")), r.fromEmpty(r.inTurn(r.create...)), r.fromEmpty(r.sprmq("apply", "--transport=http")))
	bench.Faster(fmt.Sprintf("apply, %s / one call at a time", r.shape), times[0], times[1], 20)
	bench.Faster("the same over HTTP alone", times[2], times[1], 20)
	r.comparePlan(5)
	r.close()

	r = newRig(b, &far, shape{vhosts: 1, queues: 10})
	defer r.close()
	r.fill()
	times = bench.Medians(9, r.sprmq("apply"), r.inTurn(call{method: http.MethodGet, path: "whoami"}))
	bench.Within("unchanged apply, 10 queues / one round trip", times[0], times[1], 5)
}
