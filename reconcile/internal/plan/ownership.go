package plan

import (
	"regexp"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Ownership tells which of a broker's objects a file answers for.
type Ownership struct {
	wanted, live *topology.Topology
	operator     string
	ignored      map[string]*regexp.Regexp
}

// NewOwnership judges the objects of live. operator is the user who runs the plan.
func NewOwnership(wanted, live *topology.Topology, operator string) Ownership {
	o := Ownership{wanted, live, operator, map[string]*regexp.Regexp{}}
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	for vhost, globs := range wanted.Ignore {
		var patterns []string
		for _, glob := range globs {
			patterns = append(patterns, wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(glob, "?"))))
		}
		o.ignored[vhost] = regexp.MustCompile("^(?s:" + strings.Join(patterns, "|") + ")$")
	}
	return o
}

// Ours reports whether object should be in the file. The others belong to a
// connection, a plugin, a migration or another team, and are neither listed nor pruned.
func (o Ownership) Ours(object topology.Object) bool {
	ref := object.Ref()
	if o.wanted.Get(ref) != nil {
		return true
	}
	if binding, ok := object.(*topology.Binding); ok {
		return o.oursOrBuiltin(binding.From()) && o.oursOrBuiltin(binding.To())
	}
	if ignored := o.ignored[ref.VHost]; ignored != nil && ignored.MatchString(ref.Name) {
		return false
	}
	if ref.Kind.Access && ref.Name == o.operator {
		return false
	}
	return !ref.Kind.Global && ref.Kind != topology.KindVHost && !Transient(object)
}

// oursOrBuiltin is false for an end that came or went between two list calls.
func (o Ownership) oursOrBuiltin(end topology.Ref) bool {
	if object := o.live.Get(end); object != nil {
		return o.Ours(object)
	}
	return end.Kind == topology.KindExchange && strings.HasPrefix(end.Name, "amq.")
}

// Transient reports whether object belongs to a connection, a plugin or a migration.
func Transient(object topology.Object) bool {
	name := object.Ref().Name
	if strings.HasPrefix(name, names.MigrationPrefix) {
		return true
	}
	const pluginMark = "x-internal-purpose"
	switch o := object.(type) {
	case *topology.Queue:
		return o.Exclusive || o.AutoDelete || strings.HasPrefix(name, "amq.") || o.Arguments[pluginMark] != nil
	case *topology.Exchange:
		return o.AutoDelete || o.Arguments[pluginMark] != nil
	}
	return false
}
