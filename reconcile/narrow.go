package reconcile

import (
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// checkNames fails on the first of names that is not among known.
func checkNames(setting string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return invalid("%s names %q, which matches nothing; %s", setting, name, topology.Suggest(name, known, "names must be exact"))
		}
	}
	return nil
}

func narrowVHosts(targets []*target, vhosts []string) error {
	var known []string
	for _, t := range targets {
		t.wanted = t.manifest.Topology
		if known = append(known, t.wanted.VHosts()...); len(vhosts) > 0 {
			t.wanted = t.wanted.Narrow(vhosts)
		}
	}
	return checkNames("VHOSTS", vhosts, known)
}

func checkQueueNames(targets []*target, queues []string) error {
	if len(queues) == 0 {
		return nil
	}
	var known []string
	for _, t := range targets {
		for queue := range topology.All[*topology.Queue](t.wanted) {
			known = append(known, queue.Name)
			if queue.Origin != nil && queue.Origin.Block == topology.BlockPartitions {
				known = append(known, queue.Origin.Owner.Name)
			}
		}
		for _, retired := range t.wanted.Retired {
			if retired.Kind == topology.KindQueue {
				known = append(known, retired.Name)
			}
		}
	}
	return checkNames("QUEUES", queues, known)
}
