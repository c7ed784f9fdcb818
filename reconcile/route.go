package reconcile

import (
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/graph"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/routing"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Envelope is the part of a message that routing looks at.
type Envelope = routing.Message

// Journey is the way of one message to its queues, and onward from each.
type Journey = graph.Journey

// Route follows a message through a vhost of a Result's topology, without a broker.
func Route(t *topology.Topology, vhost string, message Envelope) Journey {
	return graph.Trace(t, vhost, message)
}

// ParseHeaders reads an Envelope's headers from YAML, such as {tier: 2}.
func ParseHeaders(text string) (topology.Table, error) { return manifest.ParseHeaders(text) }
