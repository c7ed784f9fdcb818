package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Sizes of bodies, in bytes.
const (
	small       = 256
	kilobyte    = 1 << 10
	megabyte    = 1 << 20
	largestBody = 8 * megabyte
)

// Every queue is bound to workExchange, with its own name as the key.
const workExchange, deadLetterExchange = "work", "dead"

// batch is a run of messages of one size.
type batch struct{ count, bytes int }

func (b batch) String() string {
	size := fmt.Sprintf("%d B", b.bytes)
	switch {
	case b.bytes >= megabyte:
		size = fmt.Sprintf("%d MB", b.bytes/megabyte)
	case b.bytes >= kilobyte:
		size = fmt.Sprintf("%d KB", b.bytes/kilobyte)
	}
	return topology.Count(b.count, "message") + " of " + size
}

// shape is what a vhost holds when a trial starts.
type shape struct {
	queues []string
	// backlog waits in each queue.
	backlog []batch
	// bystander connects another user, who could publish through the default
	// exchange. sprmq then has to wait for the broker's statistics.
	bystander bool
}

func shapeOf(queues int, backlog ...batch) shape {
	scaled := func(count int) int { return max(1, int(float64(count)**scale)) }
	var s shape
	for i := range scaled(queues) {
		s.queues = append(s.queues, fmt.Sprintf("work.%d", i))
	}
	for _, b := range backlog {
		s.backlog = append(s.backlog, batch{scaled(b.count), b.bytes})
	}
	return s
}

func (s shape) messagesPerQueue() (count int) {
	for _, b := range s.backlog {
		count += b.count
	}
	return count
}

func (s shape) String() string {
	var batches []string
	for _, b := range s.backlog {
		batches = append(batches, b.String())
	}
	name := topology.Count(len(s.queues), "queue") + " of " + strings.Join(batches, ", then ")
	if s.bystander {
		name += ", another user connected"
	}
	return name
}

// definition is what differs between the file before a migration and the file after it.
type definition struct {
	queueType string
	ttl       time.Duration
	// deadLetterType is the type of deadLetterExchange. Without it, there is none.
	deadLetterType string
}

var (
	classic = definition{queueType: "classic"}
	quorum  = definition{queueType: "quorum"}
)

func (d definition) yaml(vhost string, queues []string) []byte {
	file := fmt.Appendf(nil, "virtualHosts:\n- name: %s\n  exchanges:\n  - {name: %s, type: direct}\n", vhost, workExchange)
	keys := fmt.Sprintf("type: %s, bindings: [%s]", d.queueType, workExchange)
	if d.ttl != 0 {
		keys += fmt.Sprintf(", ttl: %.0fs", d.ttl.Seconds())
	}
	if d.deadLetterType != "" {
		file = fmt.Appendf(file, "  - {name: %s, type: %s}\n", deadLetterExchange, d.deadLetterType)
		keys += fmt.Sprintf(", arguments: {x-dead-letter-exchange: %s}", deadLetterExchange)
	}
	file = append(file, "  queues:\n"...)
	for _, queue := range queues {
		file = fmt.Appendf(file, "  - {name: %s, %s}\n", queue, keys)
	}
	return file
}
