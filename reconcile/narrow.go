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
		}
		for _, retired := range t.wanted.Retired {
			if retired.Kind == topology.KindQueue {
				known = append(known, retired.Name)
			}
		}
	}
	return checkNames("QUEUES", queues, known)
}

// concerning selects the named queues and what they cannot work without: what
// they generate, the bindings into all those, those bindings' exchanges, and their vhosts.
func concerning(wanted *topology.Topology, queues []string) func(topology.Ref) bool {
	named := func(ref topology.Ref) bool {
		return ref.Kind == topology.KindQueue && slices.Contains(queues, ref.Name)
	}
	kept := map[topology.Ref]bool{}
	for _, object := range wanted.Objects() {
		if origin := object.Info().Origin; named(object.Ref()) || origin != nil && named(origin.Owner) {
			kept[object.Ref()], kept[topology.VHostRef(object.Info().VHost)] = true, true
		}
	}
	for binding := range topology.All[*topology.Binding](wanted) {
		if kept[binding.Ref()] || kept[binding.To()] && !binding.ToExchange && binding.Origin == nil {
			kept[binding.Ref()], kept[binding.From()], kept[binding.To()] = true, true, true
		}
	}
	return func(ref topology.Ref) bool {
		return kept[ref] || named(ref) || ref.Kind == topology.KindBinding && !ref.ToExchange && slices.Contains(queues, ref.Destination)
	}
}

// keepOnly drops from plan all that selected refuses.
func keepOnly(plan *topology.Plan, selected func(topology.Ref) bool) {
	plan.Changes = slices.DeleteFunc(plan.Changes, func(change topology.Change) bool { return !selected(change.Target) })
	plan.Undeclared = slices.DeleteFunc(plan.Undeclared, func(ref topology.Ref) bool { return !selected(ref) })
}
