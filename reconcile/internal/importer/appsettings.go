package importer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// sections are the parts of an appsettings file that the client reads, wherever the program keeps them.
type sections struct {
	exchanges   []entry
	names       []string
	connections []entry
}

func (s *sections) find(e entry, name string, depth int) {
	const maxDepth = 16
	kind, _ := e.values[e.spelling("Type")].(topology.Text)
	_, hasQueues := e.values[e.spelling("Queues")].(topology.List)
	switch {
	case depth > 0 && (hasQueues || e.has("DeadLetterExchange", "RequeueFailedMessages") || topology.ExchangeType(kind).Standard()):
		s.exchanges, s.names = append(s.exchanges, e), append(s.names, name)
		return
	case e.has("HostName", "HostNames", "TcpEndpoints", "VirtualHost"):
		s.connections = append(s.connections, e)
	}
	for _, key := range e.keys() {
		if _, isBlock := e.values[key].(topology.Table); isBlock && depth < maxDepth {
			s.find(e.child(key), key, depth+1)
		}
	}
}

// readAppSettings reports whether root has an exchange section.
func (t *target) readAppSettings(root entry) bool {
	root.anyCase = true
	var found sections
	if found.find(root, "", 0); found.exchanges == nil {
		return false
	}
	vhost := t.options.VHost
	for _, e := range found.connections {
		e.note("", "left out: a connection is not topology; give it to sprmq as SPHERE_RABBITMQ_* variables")
		named := cmp.Or(e.text("VirtualHost"), "/")
		if vhost = cmp.Or(vhost, named); named != vhost && t.options.VHost == "" {
			e.fail("VirtualHost", "the connections use several vhosts, and only the program knows which holds what; name one in SPHERE_RABBITMQ_VHOSTS")
		}
	}
	if t.usedVHost = true; vhost == "" {
		vhost = t.assumedVHost(root)
	}
	for i, e := range found.exchanges {
		t.readExchangeSection(vhost, t.exchangeName(found.names[i], len(found.names) == 1, e), e)
	}
	return true
}

// exchangeName must be given or assumed, because only the program's AddExchange call holds it.
func (t *target) exchangeName(section string, only bool, e entry) string {
	for _, given := range t.options.Exchanges {
		key, name, paired := strings.Cut(given, "=")
		if paired && strings.EqualFold(key, section) || !paired && only {
			t.named[given] = true
			return cmp.Or(name, given)
		}
	}
	e.note("", fmt.Sprintf("the exchange takes the section's name, since its own is only in the program's AddExchange call; give that as SPHERE_RABBITMQ_EXCHANGE=%s=NAME", topology.Show(section)))
	return section
}

func (t *target) readExchangeSection(vhost, name string, e entry) {
	t.add(e, vhost, &topology.Exchange{
		Name: name, Type: topology.ExchangeType(cmp.Or(e.text("Type"), "direct")),
		Durable: e.flag("Durable", true), AutoDelete: e.flag("AutoDelete", false), Arguments: dotNetArguments(e),
	})
	deadLetters := &topology.Exchange{Name: e.text("DeadLetterExchange"), Type: topology.ExchangeType(cmp.Or(e.text("DeadLetterExchangeType"), "direct")), Durable: true}
	if !e.has("DeadLetterExchange") {
		deadLetters.Name = "default.dlx.exchange"
	}
	e.ignore("RequeueAttempts", "RequeueTimeoutMilliseconds")
	if e.flag("RequeueFailedMessages", true) && deadLetters.Name != "" {
		t.add(e, vhost, deadLetters)
		e.note("RequeueFailedMessages", "left out: the client makes its delay queues as it runs; for sprmq's runtime, give each queue a retry block")
	} else if deadLetters.Name != "" && e.has("DeadLetterExchange") {
		e.note("DeadLetterExchange", "left out: with RequeueFailedMessages off, nothing uses it")
	}
	for block := range e.list("Queues") {
		queue := newQueue(block.text("Name"), block.flag("Durable", true), block.flag("AutoDelete", false), dotNetArguments(block), "")
		keys := block.texts("RoutingKeys")
		if block.flag("Exclusive", false) {
			block.note("", "left out: an exclusive queue belongs to the connection that declares it")
			continue
		}
		if keys == nil {
			keys = []string{queue.Name}
		}
		t.add(block, vhost, queue)
		for _, key := range keys {
			t.bind(block, vhost, &topology.Binding{Exchange: name, Destination: queue.Name, RoutingKey: key})
		}
	}
	e.done()
}

// dotNetArguments are all text, as .NET's configuration hands them over, save those that the broker needs typed.
func dotNetArguments(e entry) topology.Table {
	block := e.child("Arguments")
	arguments := e.table("Arguments")
	for key, value := range arguments {
		if effective.Argument(key) != nil {
			continue
		}
		text := block.textOf(key, value)
		if _, isBool := value.(topology.Bool); isBool {
			text = strings.ToUpper(text[:1]) + text[1:]
		}
		arguments[key] = topology.Text(text)
	}
	return arguments
}
