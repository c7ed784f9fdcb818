package plan

import (
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// concerning selects the named queues and what they cannot work without: what they generate,
// the bindings into all those, those bindings' exchanges, and their vhosts. Without names it selects all.
func concerning(wanted *topology.Topology, queues []string) func(topology.Ref) bool {
	if len(queues) == 0 {
		return func(topology.Ref) bool { return true }
	}
	named := func(ref topology.Ref) bool {
		return ref.Kind == topology.KindQueue && slices.Contains(queues, ref.Name)
	}
	kept := map[topology.Ref]bool{}
	for _, object := range wanted.Objects() {
		if slices.ContainsFunc(lineage(wanted, object), named) {
			kept[object.Ref()] = true
			kept[topology.VHostRef(object.Info().VHost)] = true
			if old, renamed := oldName(object); renamed {
				kept[old] = true
			}
		}
	}
	var bindings []*topology.Binding
	for binding := range topology.All[*topology.Binding](wanted) {
		intoKept := !binding.ToExchange && (named(binding.To()) || kept[binding.To()] && binding.Origin == nil)
		if kept[binding.Ref()] || intoKept {
			bindings = append(bindings, binding)
		}
	}
	for _, binding := range bindings {
		kept[binding.Ref()], kept[binding.From()], kept[binding.To()] = true, true, true
	}
	return func(ref topology.Ref) bool {
		intoNamed := ref.Kind == topology.KindBinding && !ref.ToExchange && slices.Contains(queues, ref.Destination)
		return kept[ref] || named(ref) || intoNamed
	}
}

// lineage lists an object, the queue that generates it and, if that is a partition, the partitioned queue.
func lineage(wanted *topology.Topology, object topology.Object) []topology.Ref {
	refs := []topology.Ref{object.Ref()}
	origin := object.Info().Origin
	if origin == nil {
		return refs
	}
	refs = append(refs, origin.Owner)
	if owner := wanted.Get(origin.Owner); owner != nil && owner.Info().Origin != nil {
		refs = append(refs, owner.Info().Origin.Owner)
	}
	return refs
}

// keepOnly drops from plan all that selected refuses.
func keepOnly(plan *topology.Plan, selected func(topology.Ref) bool) {
	plan.Changes = slices.DeleteFunc(plan.Changes, func(change topology.Change) bool { return !selected(change.Target) })
	plan.Undeclared = slices.DeleteFunc(plan.Undeclared, func(ref topology.Ref) bool { return !selected(ref) })
}
