package plan

import (
	"fmt"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// partitionNotes says where a new number of partitions would remap keys.
func partitionNotes(wanted, live *topology.Topology) (notes []string) {
	for exchange := range topology.All[*topology.Exchange](wanted) {
		if exchange.Origin == nil || exchange.Origin.Block != topology.BlockPartitions {
			continue
		}
		queue := exchange.Origin.Owner
		before, after := countPartitions(live, queue), countPartitions(wanted, queue)
		// With a gap, a partition was deleted by hand, and the count has not changed.
		if before == 0 || before == after || before < after && live.Queue(queue.VHost, names.Partition(queue.Name, after-1)) != nil {
			continue
		}
		note := fmt.Sprintf("%s in vhost %s goes from %d to %d partitions, which remaps about %d%% of keys: "+
			"to keep each key in order, stop the publishers, let the partitions drain, apply, and restart publishers and subscribers",
			queue, topology.Show(queue.VHost), before, after, remappedPercent(before, after))
		if after < before {
			note += fmt.Sprintf("; services go on using all %d until those from %s on are decommissioned or pruned", before, topology.Show(names.Partition(queue.Name, after)))
		}
		notes = append(notes, note)
	}
	return notes
}

// countPartitions counts as a service does: up to the first that is absent.
func countPartitions(t *topology.Topology, queue topology.Ref) (count int) {
	for t.Queue(queue.VHost, names.Partition(queue.Name, count)) != nil {
		count++
	}
	return count
}

// remappedPercent is for the default mapping, a hash modulo the count.
func remappedPercent(before, after int) int {
	divisor := before
	for rest := after; rest != 0; {
		divisor, rest = rest, divisor%rest
	}
	return 100 - 100*divisor/max(before, after)
}
