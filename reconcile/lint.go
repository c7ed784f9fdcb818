package reconcile

import (
	"github.com/sphere-rabbitmq/sprmq/reconcile/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/lint"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// lintAgainst finds what only the broker can show, before a plan is made.
func lintAgainst(wanted *topology.Topology, live *broker.Snapshot) []topology.Diagnostic {
	return lint.CheckVersion(wanted, live.Server.Version, live.Topology)
}
