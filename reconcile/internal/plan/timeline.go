package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// The broker applies each policy the moment that it is written, and a limit
// that holds for a millisecond has already cut the queue. So the guards judge
// every state that an object passes through, and not only the last.

// shift is what one step does to the policies in force on one queue or exchange.
type shift struct {
	object        topology.Ref
	before, after effective.InForce
	// first and last are in force before and after the whole plan.
	first, last effective.InForce
}

// worsens reports whether harm holds between any of the cases that the broker may choose.
func (s shift) worsens(harm func(before, after effective.InForce) bool) bool {
	for _, before := range s.before.Cases() {
		if slices.ContainsFunc(s.after.Cases(), func(after effective.InForce) bool { return harm(before, after) }) {
			return true
		}
	}
	return false
}

// isDetour reports whether the step leaves the object with settings that it has neither before the plan nor after it.
func (s shift) isDetour() bool {
	return len(s.first.Changes(s.after)) > 0 && len(s.after.Changes(s.last)) > 0
}

// timeline holds the shifts by the target of their step.
type timeline struct {
	shifts map[topology.Ref][]shift
	// lastStep is, for each object, the target of the last step that shifts it.
	lastStep map[topology.Ref]topology.Ref
	detours  int
}

func isPolicy(kind *topology.Kind) bool {
	return kind == topology.KindPolicy || kind == topology.KindOperatorPolicy
}

func priorityOf(change *topology.Change) int64 {
	priority, _ := cmp.Or(change.To, change.From).Fields().Int("priority")
	return priority
}

// orderPolicies gives each step on a policy its turn, and works out the timeline.
// Writes come first, then migrations, then deletions.
func (v *view) orderPolicies() {
	var writes, deletions []*topology.Change
	touched := map[string]bool{}
	for i := range v.plan.Changes {
		change := &v.plan.Changes[i]
		switch {
		case change.Action == topology.Replace:
		case !isPolicy(change.Target.Kind) || change.Implied:
			continue
		case change.Action == topology.Delete:
			deletions = append(deletions, change)
		default:
			writes = append(writes, change)
		}
		touched[change.Target.VHost] = true
	}
	if len(touched) == 0 {
		return
	}
	lowestFirst := func(a, b *topology.Change) int { return cmp.Compare(priorityOf(a), priorityOf(b)) }
	slices.SortStableFunc(deletions, lowestFirst) // so that none comes into force on its way out
	slices.SortStableFunc(writes, lowestFirst)

	// With the highest first, an exception is in place before the rule that it is an exception to.
	// With the lowest first, a policy is ready before a higher one lets go of its objects.
	order := slices.Clone(writes)
	slices.Reverse(order)
	v.timeline = v.follow(order, deletions, touched)
	if v.timeline.detours > 0 {
		if other := v.follow(writes, deletions, touched); other.detours < v.timeline.detours {
			v.timeline, order = other, writes
		}
	}
	for i, change := range slices.Concat(order, deletions) {
		change.Turn = i + 1
	}
}

// lifetime holds the positions of the steps that write a version of a policy, and that end it.
type lifetime struct{ from, until int }

const beforeAll, never = -1, math.MaxInt

// sequence is one order of steps, and every version of every policy that exists on the way.
type sequence struct {
	// steps has a nil where the migrations take place.
	steps     []*topology.Change
	migration int
	lifetimes map[topology.Object]lifetime
	policies  *effective.Policies
}

func (v *view) newSequence(writes, deletions []*topology.Change) sequence {
	q := sequence{steps: slices.Concat(writes, []*topology.Change{nil}, deletions), migration: len(writes), lifetimes: map[topology.Object]lifetime{}}
	versions := slices.Clone(v.observed.Policies.Objects())
	for _, policy := range versions {
		q.lifetimes[policy] = lifetime{beforeAll, never}
	}
	for position, step := range q.steps {
		if step == nil {
			continue
		}
		if old := v.observed.Policies.Get(step.Target); old != nil {
			q.lifetimes[old] = lifetime{beforeAll, position}
		}
		if step.To != nil {
			q.lifetimes[step.To] = lifetime{position, never}
			versions = append(versions, step.To)
		}
	}
	q.policies = effective.NewPolicies(versions, v.observed.series())
	return q
}

// inForceAfter says what holds on object once the step at position has run.
func (q sequence) inForceAfter(position int, object topology.Object) effective.InForce {
	forHelper := journal.IsHelper(object.Ref().Name)
	return q.policies.On(object).Only(func(policy *effective.Policy) bool {
		life := q.lifetimes[policy.Entry]
		exists := life.from <= position && position < life.until
		return exists && (forHelper || !journal.IsHelper(policy.Name))
	})
}

// positions lists those of the steps that concern any of objects, in order.
func (q sequence) positions(objects ...topology.Object) (positions []int) {
	for _, object := range objects {
		for _, match := range q.policies.On(object).Matches {
			life := q.lifetimes[match.Entry]
			positions = append(positions, life.from, life.until)
		}
	}
	positions = append(positions, q.migration)
	slices.Sort(positions)
	return slices.DeleteFunc(slices.Compact(positions), func(position int) bool { return position == beforeAll || position == never })
}

func (v *view) follow(writes, deletions []*topology.Change, vhosts map[string]bool) timeline {
	q := v.newSequence(writes, deletions)
	t := timeline{shifts: map[topology.Ref][]shift{}, lastStep: map[topology.Ref]topology.Ref{}}
	objects := ends(v.live)
	for _, unfinished := range v.observed.Migrations.Unfinished {
		for _, store := range unfinished.Stores() {
			objects = append(objects, store)
		}
	}
	for _, object := range objects {
		ref := object.Ref()
		if !vhosts[ref.VHost] || v.goes(ref) || ref.Name == names.MigrationLock {
			continue
		}
		replacement := object
		if step := v.steps[ref]; step != nil {
			replacement = step.To
		}
		t.add(q, object, replacement)
	}
	return t
}

// add follows one object, which the migrations turn into replacement.
func (t *timeline) add(q sequence, object, replacement topology.Object) {
	s := shift{object: object.Ref(), first: q.inForceAfter(beforeAll, object), last: q.inForceAfter(len(q.steps), replacement)}
	s.after = s.first
	for _, position := range q.positions(object, replacement) {
		step := s.object
		if position == q.migration {
			object = replacement
		} else {
			step = q.steps[position].Target
		}
		s.before, s.after = s.after, q.inForceAfter(position, object)
		if sameContest(s.before, s.after) {
			continue
		}
		t.shifts[step] = append(t.shifts[step], s)
		t.lastStep[s.object] = step
		if s.isDetour() {
			t.detours++
		}
	}
}

func sameContest(a, b effective.InForce) bool {
	return a.Object() == b.Object() && a.Policy == b.Policy && a.Operator == b.Operator && slices.Equal(a.Rivals, b.Rivals)
}

// effectsOf lists each object once, under the last step that shifts it.
func (v *view) effectsOf(change *topology.Change) (effects []topology.Effect) {
	if change.Target.Kind == topology.KindFederationUpstream && !change.Implied {
		effects = v.upstreamEffects(change)
	}
	for _, s := range v.timeline.shifts[change.Target] {
		if v.timeline.lastStep[s.object] != change.Target {
			continue
		}
		if settings := s.first.Changes(s.last); len(settings) > 0 {
			effects = append(effects, topology.Effect{Target: s.object, Settings: settings})
		}
	}
	slices.SortFunc(effects, func(a, b topology.Effect) int { return a.Target.Compare(b.Target) })
	return effects
}

// eachShift makes a guard of a test of one shift, which gives a reason or "".
func (v *view) eachShift(change *topology.Change, check func(shift) string) (reasons []string) {
	for _, s := range v.timeline.shifts[change.Target] {
		reason := check(s)
		if reason == "" {
			continue
		}
		whole := s
		whole.before, whole.after = s.first, s.last
		if s.isDetour() && check(whole) == "" {
			reason += " (only until a later step of this plan; make the changes to the policies in two runs)"
		}
		reasons = append(reasons, reason)
	}
	slices.Sort(reasons)
	return reasons
}
