package reconcile

import (
	"github.com/sphere-rabbitmq/sprmq/reconcile/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// lintFile runs on a topology that loaded without an error.
func lintFile(*topology.Topology) []topology.Diagnostic { return nil }

// lintAgainst finds what only the broker can show, before a plan is made.
func lintAgainst(*topology.Topology, *broker.Snapshot) []topology.Diagnostic { return nil }
