package topology

import (
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

// outlet holds the bindings that lead out of one exchange.
type outlet struct {
	bindings []*Binding
	// filed lists bindings by a text that every message they match must have:
	// its key, a word of its key, or a header. Routing thousands of dead letters
	// through one exchange then need not try every binding for each.
	filed map[string][]int
	// unfiled bindings ask for no such text.
	unfiled []int
}

func (o *outlet) match(kind ExchangeType, keys []string, headers Table) (matches []*Binding) {
	if o.filed == nil {
		o.file(kind)
	}
	candidates := slices.Clone(o.unfiled)
	for _, text := range offered(kind, keys, headers) {
		candidates = append(candidates, o.filed[text]...)
	}
	slices.Sort(candidates)
	for _, i := range slices.Compact(candidates) {
		if binding := o.bindings[i]; binding.matches(kind, keys, headers) {
			matches = append(matches, binding)
		}
	}
	return matches
}

// file puts each binding under the least crowded of the texts that it needs.
func (o *outlet) file(kind ExchangeType) {
	o.filed = map[string][]int{}
	reached := map[Ref]bool{}
	for i, binding := range o.bindings {
		if kind == Fanout { // queues that share a dead-letter queue each bind it again
			if reached[binding.To()] {
				continue
			}
			reached[binding.To()] = true
		}
		texts := binding.needed(kind)
		if len(texts) == 0 {
			o.unfiled = append(o.unfiled, i)
			continue
		}
		text := slices.MinFunc(texts, func(a, b string) int { return len(o.filed[a]) - len(o.filed[b]) })
		o.filed[text] = append(o.filed[text], i)
	}
}

func (b *Binding) needed(kind ExchangeType) []string {
	switch {
	case kind == Direct:
		return []string{b.RoutingKey}
	case kind == Topic:
		return slices.DeleteFunc(strings.Split(b.RoutingKey, "."), Wildcard)
	case kind == Headers && !b.matchesAny():
		return offered(Headers, nil, b.WantedHeaders())
	}
	return nil
}

func offered(kind ExchangeType, keys []string, headers Table) (texts []string) {
	switch kind {
	case Topic:
		return strings.Split(strings.Join(keys, "."), ".")
	case Headers:
		for name, value := range headers {
			texts = append(texts, name+value.identity())
		}
		return texts
	}
	return keys
}

// Wildcard reports whether a word of a topic pattern stands for other words.
func Wildcard(word string) bool { return word == "*" || word == "#" }

func (b *Binding) matches(kind ExchangeType, keys []string, headers Table) bool {
	switch kind {
	case Direct:
		return slices.Contains(keys, b.RoutingKey)
	case Topic:
		return slices.ContainsFunc(keys, func(key string) bool { return wire.TopicMatches(b.RoutingKey, key) })
	case Headers:
		one := b.matchesAny()
		for name, wanted := range b.WantedHeaders() {
			if headerMatches(wanted, headers[name]) == one {
				return one
			}
		}
		return !one
	}
	return true
}

func (b *Binding) matchesAny() bool { return strings.HasPrefix(b.Arguments.Text(ArgMatch), "any") }

// WantedHeaders are the arguments that a headers exchange compares. It passes
// over those that start with "x-", unless x-match says otherwise.
func (b *Binding) WantedHeaders() Table {
	wanted, withX := Table{}, strings.HasSuffix(b.Arguments.Text(ArgMatch), "-with-x")
	for name, value := range b.Arguments {
		if name != ArgMatch && (withX || !strings.HasPrefix(name, "x-")) {
			wanted[name] = value
		}
	}
	return wanted
}

// headerMatches is false for lists and tables, which the broker does not route on.
func headerMatches(wanted, got Value) bool {
	switch wanted.(type) {
	case List, Table:
		return false
	}
	return Equal(wanted, got)
}
