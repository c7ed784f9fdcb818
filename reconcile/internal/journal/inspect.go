package journal

import (
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Unfinished is a migration that is running, or was interrupted.
type Unfinished struct {
	// Subject is the queue or the exchange as the broker has it or, while it is Absent, had it.
	Subject topology.Object
	Absent  bool
	// Helpers are its queues and exchanges, the journal last.
	Helpers []topology.Object
	parts   Parts
}

// Stores are the helpers that hold messages.
func (u *Unfinished) Stores() (queues []*topology.Queue) {
	for _, helper := range u.Helpers {
		if queue, ok := helper.(*topology.Queue); ok && !strings.HasSuffix(queue.Name, Probe) {
			queues = append(queues, queue)
		}
	}
	return queues
}

// Policies are the policies that the migration may have made.
func (u *Unfinished) Policies() []topology.Object {
	h := Helpers{u.Subject.Ref()}
	return []topology.Object{h.Policy(Shield), h.Policy(Detour)}
}

// State is what a broker's objects say of its migrations.
type State struct {
	// Settled is the topology with no helpers, and every subject and binding back in its place.
	Settled    *topology.Topology
	Unfinished map[topology.Ref]*Unfinished
	// Busy lists, in order, the vhosts with a lock or any trace of a helper.
	Busy []string
	// Later are the helpers of a format that this release does not know.
	Later []topology.Ref
}

// Inspect reads the journals in live.
func Inspect(live *topology.Topology) State {
	state := State{Settled: live, Unfinished: map[topology.Ref]*Unfinished{}}
	for _, object := range live.Objects() {
		if traced(object) && !slices.Contains(state.Busy, object.Info().VHost) {
			state.Busy = append(state.Busy, object.Info().VHost)
		}
	}
	if slices.Sort(state.Busy); len(state.Busy) == 0 {
		return state
	}
	state.Settled = live.Filter(func(object topology.Object) bool { return !traced(object) })
	type family struct{ vhost, prefix string }
	byFamily, byJournal := map[family]*Unfinished{}, map[topology.Ref]topology.Ref{}
	for journal := range topology.All[*topology.Exchange](live) {
		if was := recorded(journal); was != nil {
			absent := state.Settled.Add(was) == nil
			found := &Unfinished{Subject: state.Settled.Get(was.Ref()), Absent: absent, Helpers: []topology.Object{journal}, parts: Parts{}}
			state.Unfinished[was.Ref()], byJournal[journal.Ref()] = found, was.Ref()
			byFamily[family{journal.VHost, Helpers{was.Ref()}.Prefix()}] = found
		}
	}
	for _, object := range live.Objects() {
		if !traced(object) {
			continue
		}
		ref := object.Ref()
		ownerOf := func(name string) *Unfinished {
			return byFamily[family{ref.VHost, name[:strings.LastIndex(name, ".")+1]}]
		}
		owner := ownerOf(ref.Name)
		for _, touched := range []*Unfinished{owner, ownerOf(ref.Destination)} {
			if touched != nil {
				touched.parts.Add(object)
			}
		}
		switch binding, isBinding := object.(*topology.Binding); {
		case isBinding:
			if meant := meaning(binding, byJournal); !traced(meant) && meant.From() != meant.To() {
				state.Settled.Add(meant)
			}
		case anyVersion.MatchString(ref.Name) && !strings.HasPrefix(ref.Name, Prefix):
			state.Later = append(state.Later, ref)
		case owner != nil && ref.Kind != topology.KindPolicy && byJournal[ref].Kind == nil:
			owner.Helpers = slices.Insert(owner.Helpers, 0, object)
		}
	}
	return state
}

func traced(object topology.Object) bool {
	if binding, ok := object.(*topology.Binding); ok {
		return IsHelper(binding.Exchange) || IsHelper(binding.Destination)
	}
	return IsHelper(object.Ref().Name)
}

// meaning puts the subject in the place of its gate or its twin.
func meaning(binding *topology.Binding, subjects map[topology.Ref]topology.Ref) *topology.Binding {
	if subject, ok := subjects[binding.To()]; ok {
		binding = LeadingTo(binding, subject)
	}
	if subject := subjects[binding.From()]; subject.Kind == topology.KindExchange {
		binding = LeadingFrom(binding, subject)
	}
	return binding
}

// Redirect leads a new binding to the gate of a queue that has one. Past the gate, it would double messages.
func (s State) Redirect(binding *topology.Binding) *topology.Binding {
	if s.Unfinished[binding.To()] == nil || binding.ToExchange {
		return binding
	}
	return LeadingTo(binding, Helpers{binding.To()}.Journal())
}
