package main

import (
	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

func memoryToMigrate(b *testbroker.Broker, s shape) {
	memory(b, "migrate", s, classic, quorum, "apply", "--migrate")
}

func memoryToReplaceExchange(b *testbroker.Broker, s shape) {
	from, to := classic, classic
	from.deadLetterType, to.deadLetterType = "direct", "topic"
	memory(b, "replace the dead-letter exchange of", s, from, to, "apply", "--migrate")
}

// memoryToPeek selects nothing, so that peek has to read the whole queue.
func memoryToPeek(b *testbroker.Broker, s shape) {
	memory(b, "peek at", s, classic, classic, "peek", "--queue", s.queues[0], "--error-text", "no message has this")
}

// memory runs sprmq once, as soon as the queues are full.
func memory(b *testbroker.Broker, verb string, s shape, from, to definition, args ...string) {
	name := "peak memory to " + verb + " " + s.String()
	if !wanted(name) {
		return
	}
	v := newVHost(b, s, from)
	defer v.remove()
	_, peakBytes := v.sprmq(to, args...)
	v.verify(to)
	bench.Memory(name, peakBytes, memoryGoalMB)
}
