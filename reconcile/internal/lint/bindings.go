package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/routing"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

var matchModes = []string{"all", "any", "all-with-x", "any-with-x"}

func (l *linter) binding(binding *topology.Binding) {
	source := l.wanted.Exchange(binding.VHost, binding.Exchange)
	if source == nil || binding.Origin != nil {
		return
	}
	key := binding.RoutingKey
	switch source.Type {
	case topology.Direct:
		if isPattern(key) {
			l.warnOfBinding(binding, codeWildcardOnDirect, keyAt(binding), fmt.Sprintf("%s is direct, so %q matches only a key with those very characters", source.Ref(), key),
				"bind each key, or make the exchange topic")
		}
	case topology.Topic:
		if fault := patternFault(key); fault != "" {
			l.warnOfBinding(binding, codeMalformedPattern, keyAt(binding), fmt.Sprintf("in %q, %s", key, fault), `part words with single dots, and let * or # be a whole word, as in "order.*.eu"`)
		}
	case topology.Headers:
		l.headersBinding(binding)
	}
}

func keyAt(binding *topology.Binding) topology.Position {
	return binding.At("routingKeys."+binding.RoutingKey, "routingKey")
}

// warnOfBinding lets a queue silence the bindings into it, which are often written on it.
func (l *linter) warnOfBinding(binding *topology.Binding, code string, at topology.Position, message, remedy string) {
	if destination := l.wanted.Get(binding.To()); destination == nil || !slices.Contains(destination.Info().Silence, code) {
		l.warn(binding, code, at, message, remedy)
	}
}

func isPattern(key string) bool {
	return strings.ContainsAny(key, "*#") && slices.ContainsFunc(strings.Split(key, "."), routing.Wildcard)
}

func patternFault(key string) string {
	for word := range strings.SplitSeq(key, ".") {
		switch {
		case word == "" && key != "":
			return "a word is empty, so only a key with the same stray dot matches"
		case strings.ContainsAny(word, "*#") && !routing.Wildcard(word):
			return fmt.Sprintf("the word %q is no wildcard, and matches only itself", word)
		}
	}
	return ""
}

func (l *linter) headersBinding(binding *topology.Binding) {
	at := func(name string) topology.Position { return binding.At("arguments."+name, "headers."+name) }
	compared := routing.WantedHeaders(binding)
	for _, name := range slices.Sorted(maps.Keys(binding.Arguments)) {
		switch nearMatch := topology.Suggest(name, []string{topology.ArgMatch}, ""); {
		case name == topology.ArgMatch:
		case nearMatch != "" && binding.Arguments[topology.ArgMatch] == nil && slices.Contains(matchModes, binding.Arguments.Text(name)):
			l.warnOfBinding(binding, codeMistypedArgument, at(name), fmt.Sprintf("the broker does not know the argument %q", name), nearMatch)
		case compared[name] == nil:
			l.warnOfBinding(binding, codeIneffectiveArgument, at(name), fmt.Sprintf(`the exchange does not compare %q, because it starts with "x-"`, name),
				"match with all-with-x or any-with-x")
		}
	}
}
