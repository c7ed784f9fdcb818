package manifest

import (
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// ReadForeign reads each document of another tool's YAML file as plain values,
// under this package's limits. A null is an empty table, and ${...} is text.
func ReadForeign(file File, budget *Budget) (topology.List, []topology.Diagnostic) {
	roots, fault := parse(file, budget)
	if fault != nil {
		return nil, []topology.Diagnostic{*fault}
	}
	d := decoder{newLoader(nil, nil, budget), file.Name}
	var documents topology.List
	for _, r := range roots {
		documents = append(documents, d.foreign(r.node))
	}
	return documents, d.faults
}

func (d decoder) foreign(node *yaml.Node) topology.Value {
	switch {
	case node.Kind == yaml.SequenceNode:
		list := topology.List{}
		for _, item := range node.Content {
			list = append(list, d.foreign(resolveAlias(item)))
		}
		return list
	case node.Kind == yaml.MappingNode || isNull(node):
		table := topology.Table{}
		for _, entry := range d.pairs(node) {
			table[entry.key.Value] = d.foreign(entry.value)
		}
		return table
	case node.Style == 0:
		if value, problem := convert(node.Value, plainType(node.Value)); problem == nil {
			return value
		}
	}
	return topology.Text(node.Value)
}

// Objection says why a file cannot declare object, whatever else it declares. It is "" where it can.
func Objection(object topology.Object) string {
	ref, t := object.Ref(), &topology.Topology{}
	t.Add(object)
	if !ref.Kind.Global {
		t.Add(&topology.VHost{Meta: topology.Meta{VHost: ref.VHost}, Name: ref.VHost})
	}
	l := newLoader(nil, func(string) string { return "x" }, &Budget{})
	l.incomplete = true // so that what it refers to may be missing
	l.load([]root{{node: encode(reflect.ValueOf(Describe(t)), field{})}})
	var messages []string
	for _, diagnostic := range l.faults {
		if diagnostic.Severity == topology.Error {
			messages = append(messages, topology.HideCredentials(diagnostic.Message))
		}
	}
	return strings.Join(messages, "; ")
}
