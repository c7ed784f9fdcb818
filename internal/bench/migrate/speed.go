package main

import (
	"fmt"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

// toQuorum times sprmq, and raises peakBytes to the most memory that it took.
func toQuorum(b *testbroker.Broker, s shape, peakBytes *int64) bench.Trial {
	return func() time.Duration {
		v := newVHost(b, s, classic)
		defer v.remove()
		took, peak := v.sprmq(quorum, "apply", "--migrate")
		v.verify(quorum)
		*peakBytes = max(*peakBytes, peak)
		return took
	}
}

func compare(b *testbroker.Broker, s shape, target bench.Target[float64]) {
	if !wanted(s.String()) {
		return
	}
	var peakBytes int64
	times := bench.Medians(*rounds, toQuorum(b, s, &peakBytes), func() time.Duration {
		v := newVHost(b, s, classic)
		defer v.remove()
		took := bench.Time(v.shovelScript)
		v.verify(quorum)
		return took
	})
	bench.FasterThan(s.String(), times[0], times[1], target)
	bench.Memory("its peak memory", peakBytes, memoryGoalMB)
}

// inProportion leaves room for noise. Time that grew with the square of the queues would give 4.
const inProportion = 1.25

func growth(b *testbroker.Broker, many, few shape) {
	name := fmt.Sprintf("time for each queue, %s / %d queues", many, len(few.queues))
	if !wanted(name) {
		return
	}
	var peakBytes int64
	times := bench.Medians(*rounds, toQuorum(b, many, &peakBytes), toQuorum(b, few, &peakBytes))
	bench.Within(name, times[0]/time.Duration(len(many.queues)), times[1]/time.Duration(len(few.queues)), inProportion)
	bench.Memory("its peak memory", peakBytes, memoryGoalMB)
}
