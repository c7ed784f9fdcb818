package manifest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
)

// otherWords gives the keys that people mean by the words of RabbitMQ's API and of other tools, as squeeze writes those.
var otherWords = map[string][]string{
	"vhosts": {"virtualHosts"}, "vhost": {"virtualHosts"},
	"args": {"arguments"}, "retries": {"retry"}, "queuetype": {"type"}, "kind": {"type"}, "messagettl": {"ttl"},
	"dlq": {"deadLetter"}, "dlx": {"deadLetter"}, "deadletterqueue": {"deadLetter"}, "deadletterexchange": {"deadLetter"},
	"key": {"routingKey"}, "keys": {"routingKeys"}, "bindingkey": {"routingKey"},
	"source": {"sourceExchange", "exchange"}, "from": {"sourceExchange", "exchange"}, "exchange": {"sourceExchange", "exchangeName"},
	"to": {"destination"}, "queue": {"destination", "queueName", "queues"},
	"username": {"name", "user"}, "url": {"managementUrl", "uri"}, "host": {"managementUrl"},
	"upstreams": {"federationUpstreams"}, "srcuri": {"sourceUri"}, "desturi": {"destinationUri"}, "delays": {"steps"},
}

// squeeze makes max_length, max-length and maxLength alike.
func squeeze(word string) string {
	return strings.ToLower(separators.Replace(word))
}

var separators = strings.NewReplacer("_", "", "-", "")

// keyRemedy says what to type in place of word, which is none of a block's keys.
func (d decoder) keyRemedy(word string, keys []string) string {
	squeezed := squeeze(word)
	meant := slices.IndexFunc(keys, func(key string) bool { return squeeze(key) == squeezed || slices.Contains(otherWords[squeezed], key) })
	arguments := effective.Arguments()
	argument := slices.IndexFunc(arguments, func(name string) bool { return squeeze(strings.TrimPrefix(name, "x-")) == squeezed })
	atRoot := slices.Contains(keys, "virtualHosts")
	switch {
	case meant >= 0:
		return fmt.Sprintf("did you mean %q?", keys[meant])
	case effective.Argument(word) != nil:
		return "move it under arguments"
	case argument >= 0 && slices.Contains(keys, "arguments"):
		return "write " + arguments[argument] + " under arguments"
	case atRoot && slices.Contains([]string{"rabbit_version", "rabbitmq_version"}, word):
		return "this is RabbitMQ's definitions export; `sprmq import` turns it into a topology file"
	case atRoot && slices.Contains(keysOf(shapeOf(reflect.TypeFor[VirtualHost]())), word):
		return "move it under an entry of virtualHosts, such as `- name: /`"
	}
	return d.suggest(word, func() []string { return keys }, "the keys here are "+strings.Join(keys, ", "))
}

func keysOf(shape []field) []string {
	keys := make([]string, len(shape))
	for i, f := range shape {
		keys[i] = f.key
	}
	return keys
}

func (d decoder) unknownKey(key *yaml.Node, shape []field, name string) {
	keys := keysOf(shape)
	// "password:hunter2" without its space is one key.
	word, glued := key.Value, false
	if end := strings.IndexAny(word, ":= "); end > 0 {
		word, glued = word[:end], slices.Contains(keys, word[:end])
	}
	remedy := "put a colon and a space between the key and its value"
	if !glued && !d.budget.exhausted() {
		remedy = d.keyRemedy(word, keys)
	}
	if word != key.Value {
		word += "..."
	}
	d.fault("unknown-key", d.at(key), fmt.Sprintf("%s has no key %.60q", name, word), remedy)
}

var nodeKinds = map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a block of keys"}

func (d decoder) wrongType(node *yaml.Node, key, want string) {
	remedy := "check the indentation, and the space after each colon"
	if want == "a list" {
		remedy = `start each entry with "- "`
	}
	d.wrongKind(node, key, want, remedy)
}

func (d decoder) wrongKind(node *yaml.Node, key, want, remedy string) {
	d.fault("wrong-type", d.at(node), fmt.Sprintf("%s must be %s, not %s", key, want, nodeKinds[node.Kind]), remedy)
}

// notABlock shows the start of the block that was wanted, as for `queues: [orders]`.
func (d decoder) notABlock(node *yaml.Node, shape []field, name string) {
	d.wrongKind(node, name, "a block of keys", fmt.Sprintf("write its keys, such as {%s: ...}, with a space after each colon", shape[0].key))
}

// notAList tells a block of one entry, which lacks its dash, from entries that are keyed by their names.
func (d decoder) notAList(node *yaml.Node, entry reflect.Type, name string) {
	keyedByName := node.Kind == yaml.MappingNode && len(node.Content) > 0 && entry.Kind() == reflect.Pointer &&
		!slices.Contains(keysOf(shapeOf(entry.Elem())), node.Content[0].Value)
	if keyedByName {
		d.wrongKind(node, name, "a list", fmt.Sprintf(`start each entry with "- %s: "`, shapeOf(entry.Elem())[0].key))
		return
	}
	d.wrongType(node, name, "a list")
}

// switchProblem is for a block whose short form is a switch, given the value that people would expect it to take.
func switchProblem(block reflect.Type) *problem {
	if block == reflect.TypeFor[Retry]() {
		return &problem{"wrong-type", "it takes a list of waits, or false", "put the waits in brackets, each with its unit, such as retry: [5s] or [5s, 1m]"}
	}
	return &problem{"wrong-type", "it takes true, false or a block of keys", "write deadLetter: true, or name the queue: deadLetter: {queueName: NAME}"}
}

// misusedSwitch reports `retry: 5s` and `deadLetter: failed`.
func (d decoder) misusedSwitch(node *yaml.Node, block reflect.Type, name string) bool {
	if node.Kind != yaml.ScalarNode || block != reflect.TypeFor[Retry]() && block != reflect.TypeFor[DeadLetter]() {
		return false
	}
	text, ok := d.text(node, field{key: name})
	if _, notSwitch := parseBool(strings.TrimSpace(text)); ok && notSwitch != nil {
		return !d.accept(node, field{key: name}, switchProblem(block))
	}
	return !ok
}
