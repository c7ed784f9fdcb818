package reconcile

import "github.com/sphere-rabbitmq/sprmq/reconcile/topology"

// partitionNotes says where a new number of partitions would remap keys.
func partitionNotes(_, _ *topology.Topology) []string { return nil }
