// Command apply times the reconciler against the plainest direct way to do
// the same. Its arguments pick parts: goals, large, modes, wide, latency, crowded.
package main

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

var standard = shape{vhosts: 1, queues: 1000}

func main() {
	flag.Parse()
	testbroker.ClearEnvironment()
	for _, part := range []struct {
		name string
		run  func(*testbroker.Broker)
	}{{"goals", goals}, {"large", large}, {"modes", modes}, {"wide", wide}, {"latency", latency}, {"crowded", crowded}} {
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
		r.compareApply(5)
		r.comparePlan(9)
		r.close()
	}
}

func (r *rig) comparePlan(rounds int) {
	r.fill()
	times := bench.Medians(rounds, r.sprmq("plan"), r.listing())
	bench.Within(fmt.Sprintf("unchanged plan, %s / raw lists", r.shape), times[0], times[1], 1.5)
}

// compareApply returns our time, and the import's.
func (r *rig) compareApply(rounds int) []time.Duration {
	times := bench.Medians(rounds, r.fromEmpty(r.sprmq("apply")), r.fromEmpty(r.importing()))
	bench.Faster(fmt.Sprintf("apply, %s / definitions import", r.shape), times[0], times[1], 2)
	return times
}

// large times both sizes on one broker, to tell our growth from the broker's own.
func large(b *testbroker.Broker) {
	bench.Section("Ten times the size")
	r := newRig(b, b, standard)
	small := r.compareApply(2**rounds - 1)
	r.close()
	r = newRig(b, b, shape{vhosts: 1, queues: 10 * standard.queues})
	defer r.close()
	big := r.compareApply(*rounds)
	bench.Within("ten times the objects / the time that the import's growth predicts", big[0], time.Duration(float64(small[0])*float64(big[1])/float64(small[1])), 1)
	r.comparePlan(3)
	bench.Memory("peak memory of apply and plan", r.peakBytes, 200)
}

func wide(b *testbroker.Broker) {
	bench.Section("Other shapes")
	for _, s := range []shape{{vhosts: 1, queues: 10}, {vhosts: 1, queues: 250, retries: true}, {vhosts: 200, queues: 1000}} {
		r := newRig(b, b, s)
		r.compareApply(3)
		r.comparePlan(5)
		r.close()
	}
}

func latency(b *testbroker.Broker) {
	bench.Section("With 20 ms added to each round trip")
	far, disconnect := behind(b, 20*time.Millisecond)
	defer disconnect()
	r := newRig(b, far, standard)
	times := bench.Medians(1, r.fromEmpty(r.sprmq("apply")), r.fromEmpty(r.inTurn(r.create...)), r.fromEmpty(r.sprmq("apply", "--transport=http")))
	bench.Faster(fmt.Sprintf("apply, %s / one call at a time", r.shape), times[0], times[1], 20)
	bench.Faster("the same over HTTP alone", times[2], times[1], 20)
	r.comparePlan(5)
	r.close()

	r = newRig(b, far, shape{vhosts: 1, queues: 10})
	defer r.close()
	r.fill()
	times = bench.Medians(9, r.sprmq("apply"), r.inTurn(call{method: http.MethodGet, path: "whoami"}))
	bench.Within("unchanged apply, 10 queues / one round trip", times[0], times[1], 5)
}
