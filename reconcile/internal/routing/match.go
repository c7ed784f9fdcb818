package routing

import (
	"maps"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// outlet holds the bindings that lead out of one exchange.
type outlet struct {
	bindings []*topology.Binding
	// filed lists bindings by a text that every message they match must have:
	// its key, a word of its key, or a header. Routing thousands of dead letters
	// through one exchange then need not try every binding for each.
	filed map[string][]int
	// unfiled bindings ask for no such text.
	unfiled []int
}

func (o *outlet) match(kind topology.ExchangeType, keys []string, headers topology.Table) (matches []*topology.Binding) {
	if o.filed == nil {
		o.file(kind)
	}
	candidates := slices.Clone(o.unfiled)
	for _, text := range offered(kind, keys, headers) {
		candidates = append(candidates, o.filed[text]...)
	}
	slices.Sort(candidates)
	for _, i := range slices.Compact(candidates) {
		if binding := o.bindings[i]; bindingMatches(binding, kind, keys, headers) {
			matches = append(matches, binding)
		}
	}
	return matches
}

// file puts each binding under the least crowded of the texts that it needs.
func (o *outlet) file(kind topology.ExchangeType) {
	o.filed = map[string][]int{}
	reached := map[topology.Ref]bool{}
	for i, binding := range o.bindings {
		if kind == topology.Fanout { // queues that share a dead-letter queue each bind it again
			if reached[binding.To()] {
				continue
			}
			reached[binding.To()] = true
		}
		texts := needed(binding, kind)
		if len(texts) == 0 {
			o.unfiled = append(o.unfiled, i)
			continue
		}
		text := slices.MinFunc(texts, func(a, b string) int { return len(o.filed[a]) - len(o.filed[b]) })
		o.filed[text] = append(o.filed[text], i)
	}
}

func needed(b *topology.Binding, kind topology.ExchangeType) []string {
	switch {
	case kind == topology.Direct:
		return []string{b.RoutingKey}
	case kind == topology.Topic:
		return slices.DeleteFunc(strings.Split(b.RoutingKey, "."), Wildcard)
	case kind == topology.Headers && !matchesAny(b):
		valued := WantedHeaders(b)
		maps.DeleteFunc(valued, func(_ string, value topology.Value) bool { return value == topology.Void{} })
		return offered(topology.Headers, nil, valued)
	}
	return nil
}

func offered(kind topology.ExchangeType, keys []string, headers topology.Table) (texts []string) {
	switch kind {
	case topology.Topic:
		return strings.Split(strings.Join(keys, "."), ".")
	case topology.Headers:
		for name, value := range headers {
			texts = append(texts, name+value.String())
		}
		return texts
	}
	return keys
}

// Wildcard reports whether a word of a topic pattern stands for other words.
func Wildcard(word string) bool { return word == "*" || word == "#" }

func bindingMatches(b *topology.Binding, kind topology.ExchangeType, keys []string, headers topology.Table) bool {
	switch kind {
	case topology.Direct:
		return slices.Contains(keys, b.RoutingKey)
	case topology.Topic:
		return slices.ContainsFunc(keys, func(key string) bool { return names.TopicMatches(b.RoutingKey, key) })
	case topology.Headers:
		one := matchesAny(b)
		for name, wanted := range WantedHeaders(b) {
			if headerMatches(wanted, headers[name]) == one {
				return one
			}
		}
		return !one
	}
	return true
}

func matchesAny(b *topology.Binding) bool {
	return strings.HasPrefix(b.Arguments.Text(topology.ArgMatch), "any")
}

// WantedHeaders are the arguments that a headers exchange compares. It passes
// over those that start with "x-", unless x-match says otherwise.
func WantedHeaders(b *topology.Binding) topology.Table {
	wanted, withX := topology.Table{}, strings.HasSuffix(b.Arguments.Text(topology.ArgMatch), "-with-x")
	for name, value := range b.Arguments {
		if name != topology.ArgMatch && (withX || !strings.HasPrefix(name, "x-")) {
			wanted[name] = value
		}
	}
	return wanted
}

// headerMatches is false for lists and tables, which the broker does not route on.
func headerMatches(wanted, got topology.Value) bool {
	switch wanted.(type) {
	case topology.Void:
		return got != nil
	case topology.List, topology.Table:
		return false
	}
	return topology.Equal(wanted, got)
}
