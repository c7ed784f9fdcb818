package topology

import (
	"cmp"
	"iter"
	"slices"
)

// DiffOptions widen what a plan may do.
type DiffOptions struct {
	// Prune deletes the objects that would be listed as undeclared.
	Prune bool
	// Operator is the user who runs the plan, whose own rights are never undeclared.
	Operator string
}

// Diff plans the way from live to wanted. It blocks nothing: what may run
// depends on switches and message counts, which the caller knows.
func Diff(wanted, live *Topology, options DiffOptions) *Plan {
	plan := &Plan{}
	for _, want := range wanted.objects {
		plan.converge(want, live.Get(want.Ref()))
	}

	retired := map[Ref]bool{}
	for _, retirement := range wanted.Retired {
		retired[retirement.Ref] = true
	}
	owner, doomed := NewOwnership(wanted, live, options.Operator), map[Ref]string{}
	for _, have := range live.objects {
		switch ref := have.Ref(); {
		case wanted.Get(ref) != nil:
		case retired[ref]:
			doomed[ref] = "decommissioned"
		case retired[VHostRef(ref.VHost)]:
			// Only queues hold what a guard must see gone; the vhost takes the rest along.
			if queue, ok := have.(*Queue); ok && !queue.Exclusive {
				doomed[ref] = "its vhost is decommissioned"
			}
		case !owner.Ours(have):
		case options.Prune:
			doomed[ref] = "pruned"
		default:
			plan.Undeclared = append(plan.Undeclared, ref)
		}
	}
	plan.remove(live, doomed)
	plan.Sort()
	return plan
}

func (p *Plan) converge(want, have Object) {
	change := Change{Action: Create, Target: want.Ref(), Origin: want.Info().Origin, From: have, To: want}
	var before Table
	if have != nil {
		if partial, ok := want.(Partial); ok {
			change.To = partial.Over(have)
		}
		before, change.Action = have.Fields(), Update
		if change.Target.Kind.Immutable {
			change.Action = Replace
		}
	}
	change.Fields = DiffFields(before, change.To.Fields())
	if have != nil && len(change.Fields) == 0 {
		p.Unchanged++
		return
	}
	p.Changes = append(p.Changes, change)
}

// remove adds a deletion for each doomed object, with its reason, and for all that the broker takes along.
func (p *Plan) remove(live *Topology, doomed map[Ref]string) {
	if len(doomed) == 0 {
		return
	}
	going := map[Ref]bool{}
	for _, have := range live.objects {
		change := Change{Action: Delete, Target: have.Ref(), From: have}
		change.Why = doomed[change.Target]
		for _, holder := range holders(have) {
			if doomed[holder] != "" && (change.Why == "" || change.Target.Kind == KindBinding) {
				change.Why, change.Implied = "goes with "+holder.String(), true
				break
			}
		}
		if change.Why != "" {
			going[change.Target] = true
			p.Changes = append(p.Changes, change)
		}
	}
	p.Undeclared = slices.DeleteFunc(p.Undeclared, func(ref Ref) bool { return going[ref] })
}

// holders are the objects whose deletion also deletes object.
func holders(object Object) []Ref {
	ref := object.Ref()
	switch binding, isBinding := object.(*Binding); {
	case isBinding:
		return []Ref{binding.To(), binding.From(), VHostRef(ref.VHost)}
	case ref.Kind == KindVHost || ref.Kind.Global:
		return nil
	case ref.Kind.Access:
		return []Ref{UserRef(ref.Name), VHostRef(ref.VHost)}
	}
	return []Ref{VHostRef(ref.VHost)}
}

// DiffFields lists the properties that differ, and looks one level into tables such as arguments.
func DiffFields(from, to Table) []FieldDiff {
	var diffs []FieldDiff
	for key := range eitherKeys(from, to) {
		_, fromTable := from[key].(Table)
		_, toTable := to[key].(Table)
		if !fromTable && !toTable {
			diffs = appendDiff(diffs, key, from[key], to[key])
			continue
		}
		before, after := from.Table(key), to.Table(key)
		for inner := range eitherKeys(before, after) {
			diffs = appendDiff(diffs, key+"."+inner, before[inner], after[inner])
		}
	}
	slices.SortFunc(diffs, func(a, b FieldDiff) int { return cmp.Compare(a.Path, b.Path) })
	return diffs
}

func appendDiff(diffs []FieldDiff, path string, from, to Value) []FieldDiff {
	if Equal(from, to) {
		return diffs
	}
	return append(diffs, FieldDiff{path, from, to})
}

func eitherKeys(a, b Table) iter.Seq[string] {
	return func(yield func(string) bool) {
		for key := range a {
			if !yield(key) {
				return
			}
		}
		for key := range b {
			if _, seen := a[key]; !seen && !yield(key) {
				return
			}
		}
	}
}
