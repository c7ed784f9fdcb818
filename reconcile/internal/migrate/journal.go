// Package migrate replaces queues and exchanges under live traffic, and moves
// messages. All its state is helper objects on the broker, so any later run can
// finish what an earlier one began. docs/migration.md gives their format.
package migrate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

// What follows is stored on brokers. A change to a name or a meaning needs a new version beside this one.
const (
	versionPrefix = wire.MigrationPrefix + "v1."

	// argName and argWas, on the gate or the twin, are the subject's name and its old definition as JSON.
	argName = "x-sprmq-name"
	argWas  = "x-sprmq-was"

	roleGate   = "gate"   // exchange: holds the queue's bindings, and is open while it is bound to the queue
	roleInflow = "inflow" // exchange and queue: what arrives while the gate is shut
	roleHold   = "hold"   // exchange and queue: the backlog
	roleReturn = "return" // exchange: bound to the queue once messages have begun to go back
	roleProbe  = "probe"  // queue: tries the new definition
	roleShield = "shield" // policy: keeps other policies off the helpers

	roleTwin   = "twin"   // exchange: routes in the subject's place
	roleDetour = "detour" // policy: makes the twin the subject's alternate exchange
	roleCatch  = "catch"  // exchange and queue: what went to an alternate exchange of the subject's own
)

var anyVersion = regexp.MustCompile("^" + regexp.QuoteMeta(wire.MigrationPrefix) + `v\d+\.`)

// helpers names the objects that serve one subject. The name holds a hash, so
// that it fits whatever the subject is called and matches no policy meant for it.
type helpers struct{ subject topology.Ref }

func (h helpers) prefix() string {
	hash := sha256.Sum256([]byte(h.subject.Kind.Name + " " + h.subject.Name))
	return fmt.Sprintf("%s%x.", versionPrefix, hash[:8])
}

func (h helpers) name(role string) string { return h.prefix() + role }

func (h helpers) meta() topology.Meta { return topology.Meta{VHost: h.subject.VHost} }

func (h helpers) fanout(role string) *topology.Exchange {
	return &topology.Exchange{Meta: h.meta(), Name: h.name(role), Type: topology.Fanout, Durable: true}
}

// store is a queue that drops nothing of its own accord.
func (h helpers) store(role string, queueType topology.QueueType) *topology.Queue {
	arguments := topology.Table{argName: topology.Text(h.subject.Name), topology.ArgOverflow: topology.Text("reject-publish")}
	if queueType == topology.Quorum {
		arguments[topology.ArgDeliveryLimit] = topology.NoDeliveryLimit
	}
	return &topology.Queue{Meta: h.meta(), Name: h.name(role), Type: queueType, Durable: true, Arguments: arguments}
}

// link binds a fanout helper to a queue.
func (h helpers) link(role, queue string) *topology.Binding {
	return &topology.Binding{Meta: h.meta(), Exchange: h.name(role), Destination: queue}
}

// journal is the first helper to be made and the last to go.
func (h helpers) journal() topology.Ref {
	if h.subject.Kind == topology.KindQueue {
		return topology.ExchangeRef(h.subject.VHost, h.name(roleGate))
	}
	return topology.ExchangeRef(h.subject.VHost, h.name(roleTwin))
}

func record(was topology.Object) topology.Table {
	definition, _ := json.Marshal(was.Fields().With(nil)) // every Value can be written
	return topology.Table{argName: topology.Text(was.Ref().Name), argWas: topology.Text(definition)}
}

// recorded gives the old definition that a journal holds, or nil for any other exchange.
func recorded(journal *topology.Exchange) (was topology.Object) {
	var fields topology.Table
	if !IsHelper(journal.Name) || json.Unmarshal([]byte(journal.Arguments.Text(argWas)), &fields) != nil {
		return nil
	}
	meta, name := topology.Meta{VHost: journal.VHost}, journal.Arguments.Text(argName)
	on := func(key string) bool { return fields[key] == topology.Bool(true) }
	if strings.HasSuffix(journal.Name, roleGate) {
		was = &topology.Queue{
			Meta: meta, Name: name, Type: topology.QueueType(fields.Text("type")),
			Durable: on("durable"), AutoDelete: on("autoDelete"), Arguments: fields.Table("arguments"),
		}
	} else {
		was = &topology.Exchange{
			Meta: meta, Name: name, Type: topology.ExchangeType(fields.Text("type")),
			Durable: on("durable"), AutoDelete: on("autoDelete"), Internal: on("internal"), Arguments: fields.Table("arguments"),
		}
	}
	if (helpers{was.Ref()}).journal() != journal.Ref() {
		return nil
	}
	return was
}

// IsHelper reports whether a migration made the object with this name.
func IsHelper(name string) bool { return strings.HasPrefix(name, wire.MigrationPrefix) }

// Unfinished is a migration that is running, or was interrupted.
type Unfinished struct {
	// Subject is the queue or the exchange as the broker has it or, while it is Absent, had it.
	Subject topology.Object
	Absent  bool
	// Helpers are its queues and exchanges, the journal last.
	Helpers []topology.Object
}

// Stores are the helpers that hold messages.
func (u *Unfinished) Stores() (queues []*topology.Queue) {
	for _, helper := range u.Helpers {
		if queue, ok := helper.(*topology.Queue); ok && !strings.HasSuffix(queue.Name, roleProbe) {
			queues = append(queues, queue)
		}
	}
	return queues
}

// Policies are the policies that the migration may have made.
func (u *Unfinished) Policies() []topology.Object {
	h := helpers{u.Subject.Ref()}
	return []topology.Object{&topology.Policy{Meta: h.meta(), Name: h.name(roleShield)}, &topology.Policy{Meta: h.meta(), Name: h.name(roleDetour)}}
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
			found := &Unfinished{Subject: state.Settled.Get(was.Ref()), Absent: absent, Helpers: []topology.Object{journal}}
			state.Unfinished[was.Ref()], byJournal[journal.Ref()] = found, was.Ref()
			byFamily[family{journal.VHost, helpers{was.Ref()}.prefix()}] = found
		}
	}
	for _, object := range live.Objects() {
		if !traced(object) {
			continue
		}
		ref := object.Ref()
		owner := byFamily[family{ref.VHost, ref.Name[:strings.LastIndex(ref.Name, ".")+1]}]
		switch binding, isBinding := object.(*topology.Binding); {
		case isBinding:
			if meant := meaning(binding, byJournal); !traced(meant) && meant.From() != meant.To() {
				state.Settled.Add(meant)
			}
		case anyVersion.MatchString(ref.Name) && !strings.HasPrefix(ref.Name, versionPrefix):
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
		binding = leadingTo(binding, subject)
	}
	if subject := subjects[binding.From()]; subject.Kind == topology.KindExchange {
		binding = leadingFrom(binding, subject)
	}
	return binding
}

// Redirect leads a new binding to the gate of a queue that has one. Past the gate, it would double messages.
func (s State) Redirect(binding *topology.Binding) *topology.Binding {
	if s.Unfinished[binding.To()] == nil || binding.ToExchange {
		return binding
	}
	return leadingTo(binding, helpers{binding.To()}.journal())
}

func leadingTo(binding *topology.Binding, end topology.Ref) *topology.Binding {
	alike := *binding
	alike.Destination, alike.ToExchange = end.Name, end.Kind == topology.KindExchange
	return &alike
}

func leadingFrom(binding *topology.Binding, exchange topology.Ref) *topology.Binding {
	alike := *binding
	alike.Exchange = exchange.Name
	return &alike
}

// moved gives each of bindings another end, by leadingTo or leadingFrom.
func moved(bindings []*topology.Binding, move func(*topology.Binding, topology.Ref) *topology.Binding, end topology.Ref) []*topology.Binding {
	alike := make([]*topology.Binding, len(bindings))
	for i, binding := range bindings {
		alike[i] = move(binding, end)
	}
	return alike
}
