// Package journal is the stored format of a migration: the helper objects that hold its state on
// the broker, so that any later run can finish it. docs/migration.md describes them. It does no I/O.
package journal

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// What follows is stored on brokers. A change to a name or a meaning needs a new version beside this one.
const (
	Prefix = names.MigrationPrefix + "v1."

	// argName and argWas, on the gate or the twin, are the subject's name and its old definition as JSON.
	argName = "x-sprmq-name"
	argWas  = "x-sprmq-was"

	Gate   = "gate"   // exchange: holds the queue's bindings, and is open while it is bound to the queue
	Inflow = "inflow" // exchange and queue: what arrives while the gate is shut
	Hold   = "hold"   // exchange and queue: the backlog
	Return = "return" // exchange: bound to the queue once messages have begun to go back
	Probe  = "probe"  // queue: tries the new definition
	Shield = "shield" // policy: keeps other policies off the helpers; CommonShield does so for all subjects

	Twin   = "twin"   // exchange: routes in the subject's place
	Detour = "detour" // policy: makes the twin the subject's alternate exchange
	Catch  = "catch"  // exchange and queue: what went to an alternate exchange of the subject's own

	// These serve a whole vhost.
	CommonShield = Prefix + Shield
	ValueProbe   = Prefix + Probe // exchange: tries the arguments of a binding
	Replay       = "replay"       // exchange, with a random end to its name: leads a replay to one queue

	// StoresOfAQueue is how many helper queues hold the messages of one queue.
	StoresOfAQueue = 2
)

var anyVersion = regexp.MustCompile("^" + regexp.QuoteMeta(names.MigrationPrefix) + `v\d+\.`)

// Helpers names the objects that serve one subject. The name holds a hash, so
// that it fits whatever the subject is called and matches no policy meant for it.
type Helpers struct{ Subject topology.Ref }

// Prefix starts the name of each of the subject's helpers.
func (h Helpers) Prefix() string {
	hash := sha256.Sum256([]byte(h.Subject.Kind.Name + " " + h.Subject.Name))
	return fmt.Sprintf("%s%x.", Prefix, hash[:8])
}

// Name is that of the helper with a role.
func (h Helpers) Name(role string) string { return h.Prefix() + role }

// Meta places a helper in the subject's vhost.
func (h Helpers) Meta() topology.Meta { return topology.Meta{VHost: h.Subject.VHost} }

// Fanout is an exchange that keeps a message's routing key.
func (h Helpers) Fanout(role string) *topology.Exchange {
	return &topology.Exchange{Meta: h.Meta(), Name: h.Name(role), Type: topology.Fanout, Durable: true}
}

// Store is a queue that drops nothing of its own accord.
func (h Helpers) Store(role string, queueType topology.QueueType) *topology.Queue {
	arguments := topology.Table{argName: topology.Text(h.Subject.Name), topology.ArgOverflow: topology.Text("reject-publish")}
	if queueType == topology.Quorum {
		arguments[topology.ArgDeliveryLimit] = topology.NoDeliveryLimit
	}
	return &topology.Queue{Meta: h.Meta(), Name: h.Name(role), Type: queueType, Durable: true, Arguments: arguments}
}

// Policy names a helper policy.
func (h Helpers) Policy(role string) *topology.Policy {
	return &topology.Policy{Meta: h.Meta(), Name: h.Name(role)}
}

// Link binds a fanout helper to a queue.
func (h Helpers) Link(role, queue string) *topology.Binding {
	return &topology.Binding{Meta: h.Meta(), Exchange: h.Name(role), Destination: queue}
}

// Journal is the first helper to be made and the last to go.
func (h Helpers) Journal() topology.Ref {
	if h.Subject.Kind == topology.KindQueue {
		return topology.ExchangeRef(h.Subject.VHost, h.Name(Gate))
	}
	return topology.ExchangeRef(h.Subject.VHost, h.Name(Twin))
}

// Record gives the arguments by which a journal remembers its subject.
func Record(was topology.Object) topology.Table {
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
	if strings.HasSuffix(journal.Name, Gate) {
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
	if (Helpers{was.Ref()}).Journal() != journal.Ref() {
		return nil
	}
	return was
}

// IsHelper reports whether a migration made the object with this name.
func IsHelper(name string) bool { return strings.HasPrefix(name, names.MigrationPrefix) }

// LeadingTo is binding with another destination.
func LeadingTo(binding *topology.Binding, end topology.Ref) *topology.Binding {
	alike := *binding
	alike.Destination, alike.ToExchange = end.Name, end.Kind == topology.KindExchange
	return &alike
}

// LeadingFrom is binding with another source.
func LeadingFrom(binding *topology.Binding, exchange topology.Ref) *topology.Binding {
	alike := *binding
	alike.Exchange = exchange.Name
	return &alike
}

// Moved gives each of bindings another end, by LeadingTo or leadingFrom.
func Moved(bindings []*topology.Binding, move func(*topology.Binding, topology.Ref) *topology.Binding, end topology.Ref) []*topology.Binding {
	alike := make([]*topology.Binding, len(bindings))
	for i, binding := range bindings {
		alike[i] = move(binding, end)
	}
	return alike
}
