package manifest

import (
	"errors"

	"go.yaml.in/yaml/v4"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// ParseHeaders reads a message's headers as a routing test would: 2 and "2" differ.
func ParseHeaders(text string) (topology.Table, error) {
	file := File{Content: []byte(text)}
	l := newLoader(nil, func(string) string { return "" }, &Budget{})
	roots, fault := parse(file, l.budget)
	if fault != nil || roots[0].node.Kind != yaml.MappingNode {
		return nil, errors.New("write the headers as YAML, such as {tier: 2, region: eu}")
	}
	headers := decoder{loader: l}.table(roots[0].node, field{key: "headers"}, nil, nil)
	if l.budget.exhausted() {
		return nil, errors.New(l.budget.refusal.Message)
	}
	if len(l.faults) > 0 {
		return nil, errors.New(l.faults[0].Message + "; " + l.faults[0].Remedy)
	}
	return headers, nil
}
