package reconcile

import (
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/graph"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Diagram is the exchanges and queues of a topology, and the ways between them, for Mermaid or DOT.
type Diagram = graph.Graph

// DiagramOptions shape a Diagram. The zero value draws the file as its author wrote it.
type DiagramOptions = graph.Options

// Draw lays out a Result's topology.
func Draw(t *topology.Topology, options DiagramOptions) *Diagram { return graph.New(t, options) }

// DrawChanges gives what a plan changes, with its neighbours, as Mermaid that is safe inside a
// Markdown fence. It returns "" where nothing changes, or too much for Mermaid to show.
func DrawChanges(plan *BrokerPlan) string { return graph.Changes(plan.Wanted, plan.Plan) }
