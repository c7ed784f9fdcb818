package manifest

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// ReadForeign reads each document of another tool's YAML file as plain values,
// under this package's limits. A null is a nil table, and ${...} is text.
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
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"):
		d.fault("unknown-tag", d.at(node), "only the tool that wrote this knows what its !tag stands for", "write the value itself, or ${NAME}")
	case isNull(node):
		return topology.Table(nil)
	case node.Kind == yaml.SequenceNode:
		list := topology.List{}
		for _, item := range node.Content {
			list = append(list, d.foreign(resolveAlias(item)))
		}
		return list
	case node.Kind == yaml.MappingNode:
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
