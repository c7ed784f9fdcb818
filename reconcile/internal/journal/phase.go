package journal

import (
	"maps"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Parts are the helpers of one subject that stand on the broker, with the bindings that touch them.
type Parts map[topology.Ref]topology.Object

// Has reports whether an object of that name stands.
func (p Parts) Has(object topology.Object) bool { return p[object.Ref()] != nil }

// Add records a write.
func (p Parts) Add(object topology.Object) {
	if traced(object) {
		p[object.Ref()] = object
	}
}

// Remove records a deletion. A queue or an exchange takes its bindings along.
func (p Parts) Remove(ref topology.Ref) {
	delete(p, ref)
	if ref.Kind != topology.KindBinding {
		p.RemoveBindings(func(binding *topology.Binding) bool { return binding.From() == ref || binding.To() == ref })
	}
}

// RemoveBindings records that the bindings which picked accepts have gone.
func (p Parts) RemoveBindings(picked func(*topology.Binding) bool) {
	for _, binding := range p.Bindings(picked) {
		delete(p, binding.Ref())
	}
}

// Bindings lists those that picked accepts.
func (p Parts) Bindings(picked func(*topology.Binding) bool) (bindings []*topology.Binding) {
	for object := range maps.Values(p) {
		if binding, ok := object.(*topology.Binding); ok && picked(binding) {
			bindings = append(bindings, binding)
		}
	}
	return bindings
}

// Scaffold lists the helpers of a queue in the order in which they are made. Spill comes after them.
func (h Helpers) Scaffold(storeType topology.QueueType) []topology.Object {
	inflow := h.Store(Inflow, storeType)
	inflow.Arguments[topology.ArgDeadLetterExchange] = topology.Text(h.Name(Hold)) // a message's own time to live runs here too
	if storeType == topology.Quorum {
		inflow.Arguments[topology.ArgDeadLetterStrategy] = topology.Text("at-least-once")
	}
	return []topology.Object{h.Store(Hold, storeType), inflow, h.Fanout(Hold), h.Fanout(Inflow), h.Fanout(Return), h.Link(Hold, h.Name(Hold))}
}

// Spill leads to the inflow queue. It is made after the gate's first opening, so a shut gate beside it was shut on purpose.
func (h Helpers) Spill() *topology.Binding { return h.Link(Inflow, h.Name(Inflow)) }

// NextForQueue gives the phase that follows from what stands on the broker. Home is the queue that the
// messages belong in now, and swapDue is set while it, or what it dead-letters into, is still to be replaced.
func (h Helpers) NextForQueue(parts Parts, home string, swapDue bool) topology.Phase {
	missing := func(object topology.Object) bool { return !parts.Has(object) }
	begun := parts[h.Journal()] != nil
	spills := parts.Has(h.Spill())
	built := begun && spills && !slices.ContainsFunc(h.Scaffold(topology.Classic), missing)
	open := parts.Has(h.Link(Gate, home))
	diverted := len(parts.Bindings(h.IsDiverted)) > 0
	switch {
	case swapDue && !built:
		return topology.PhaseBuild
	case swapDue && open:
		return topology.PhaseShut
	case swapDue:
		return topology.PhaseSwap
	case !begun:
		return topology.PhaseDone
	case !diverted && (open || !spills):
		return topology.PhaseCleanUp
	case !built:
		return topology.PhaseBuild
	case !open:
		return topology.PhaseRefill
	default:
		return topology.PhaseRebind
	}
}

// IsDiverted reports whether binding leads into the subject's gate.
func (h Helpers) IsDiverted(binding *topology.Binding) bool { return binding.To() == h.Journal() }

// NextForExchange is NextForQueue for an exchange. A twin that this run did not
// make may be half built, or of another type than is wanted now, so it is unwound first.
func (h Helpers) NextForExchange(parts Parts, ownTwin, swapDue bool) topology.Phase {
	switch standing := parts[h.Journal()] != nil; {
	case standing && ownTwin && swapDue:
		return topology.PhaseSwap
	case standing:
		return topology.PhaseUnwind
	case swapDue:
		return topology.PhaseBuild
	default:
		return topology.PhaseDone
	}
}

// Earlier gives the one of two phases that runs first.
func Earlier(a, b topology.Phase) topology.Phase {
	order := []topology.Phase{
		topology.PhaseUnwind, topology.PhaseBuild, topology.PhaseShut, topology.PhaseSwap,
		topology.PhaseRefill, topology.PhaseRebind, topology.PhaseCleanUp, topology.PhaseDone,
	}
	return order[min(slices.Index(order, a), slices.Index(order, b))]
}

// PartsOf gives a copy of what stands for subject, which is empty unless its migration is unfinished.
func (s State) PartsOf(subject topology.Ref) Parts {
	if unfinished := s.Unfinished[subject]; unfinished != nil {
		return maps.Clone(unfinished.parts)
	}
	return Parts{}
}
