package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// retryNaming is what the toolkit numbers its retry queues by.
type retryNaming int

const (
	bySeconds retryNaming = iota
	byAttempt             // as in the fork that has federation folders
)

// isToolkit looks for a vhost at the root.
func isToolkit(root entry) bool {
	for name := range root.values {
		if isMapping(root.values.Table(name)) {
			return true
		}
	}
	return false
}

// isMapping reports whether vhost has the shape of one in a toolkit's file.
func isMapping(vhost topology.Table) bool {
	return slices.ContainsFunc([]string{"parameters", "exchanges", "queues", "permissions", "policies"}, func(key string) bool {
		_, isBlock := vhost[key].(topology.Table)
		return isBlock
	})
}

// mapping is one vhost of an admin-toolkit file.
type mapping struct {
	*target
	from      entry
	vhost     string
	withDL    bool
	queueType topology.QueueType
	naming    retryNaming
}

func (t *target) readToolkit(root entry, naming retryNaming) {
	for vhost, e := range root.named() {
		parameters := e.child("parameters")
		m := mapping{t, e, vhost, parameters.flag("with_dl", false), topology.QueueType(parameters.text("queue_type")), naming}
		withUnroutable := parameters.flag("with_unroutable", false)
		parameters.done()

		m.declare(&topology.VHost{Name: vhost})
		if m.withDL || withUnroutable {
			m.declare(&topology.Exchange{Name: "unroutable", Type: topology.Fanout, Durable: true})
			m.declare(newQueue("unroutable", true, false, nil, m.queueType))
			m.route("unroutable", "unroutable", "")
		}
		if m.withDL {
			m.catchAllExchange("dl", topology.Direct)
		}
		for name, block := range e.child("exchanges").named() {
			exchange := apiExchange(name, block, false)
			if block.flag("with_unroutable", withUnroutable) {
				own := exchange.Arguments
				exchange.Arguments = own.With(topology.Table{topology.ArgAlternateExchange: topology.Text("unroutable")})
				noteReplaced(block, own, exchange.Arguments)
			}
			m.declare(exchange)
		}
		for name, block := range e.child("queues").named() {
			m.readQueue(name, block)
		}
		for user, block := range e.child("permissions").named() {
			m.declare(&topology.Permission{User: user, Rights: apiRights(block, topology.Rights{})})
		}
		for name, block := range e.child("policies").named() {
			m.declare(t.apiPolicy(name, vhost, block))
		}
	}
}

func (m mapping) declare(object topology.Object) { m.add(m.from, m.vhost, object) }

func (m mapping) route(exchange, queue, key string) {
	m.bind(m.from, m.vhost, &topology.Binding{Exchange: exchange, Destination: queue, RoutingKey: key})
}

// catchAllExchange names its alternate exchange even where the toolkit does not make that one.
func (m mapping) catchAllExchange(name string, kind topology.ExchangeType) {
	m.declare(&topology.Exchange{Name: name, Type: kind, Durable: true, Arguments: topology.Table{topology.ArgAlternateExchange: topology.Text("unroutable")}})
}

func deadLetterTo(exchange, key string) topology.Table {
	return topology.Table{topology.ArgDeadLetterExchange: topology.Text(exchange), topology.ArgDeadLetterRoutingKey: topology.Text(key)}
}

// waitingRoom holds each message for a time, and then hands it to queue through exchange.
func (m mapping) waitingRoom(name string, milliseconds int64, exchange, queue string) {
	m.declare(newQueue(name, true, false, deadLetterTo(exchange, queue).With(topology.Table{topology.ArgMessageTTL: topology.Int(milliseconds)}), m.queueType))
	m.route(exchange, queue, queue)
}

// noteReplaced lists the entry's own arguments that one of the toolkit's switches overwrites.
func noteReplaced(e entry, own, final topology.Table) {
	for _, diff := range topology.DiffFields(own, final) {
		if diff.From != nil {
			e.note("arguments", fmt.Sprintf("%s becomes %s in place of %s, as in the toolkit", diff.Path, diff.To, diff.From))
		}
	}
}

func (m mapping) readQueue(name string, e entry) {
	queue := apiQueue(name, e, false, "")
	own := queue.Arguments
	queue.Type = cmp.Or(m.queueType, queue.Type)
	if stated := e.values.Table("arguments").Text(topology.ArgQueueType); stated != "" && stated != string(queue.Type) {
		e.note("arguments", topology.ArgQueueType+" gives way to the vhost's queue_type")
	}
	_, retries := e.values["retries"].(topology.List) // even an empty list implies with_dl
	if e.flag("with_dl", m.withDL) || retries {
		queue.Arguments = queue.Arguments.With(deadLetterTo("dl", name))
		m.catchAllExchange("dl", topology.Direct)
		m.declare(newQueue(name+"_dl", true, false, nil, m.queueType))
		m.route("dl", name+"_dl", name)
	}
	noteReplaced(e, own, queue.Arguments)
	m.declare(queue)

	if retries {
		m.catchAllExchange("retry", topology.Topic)
	} else if e.take("retries") != nil {
		e.fail("retries", "this must be a list of seconds, such as [5, 25]")
	}
	for i, text := range e.texts("retries") {
		seconds, key := e.wholeOf("retries", text), fmt.Sprintf("%s_retry_%d", name, i+1)
		room := key
		if m.naming == bySeconds {
			room = fmt.Sprintf("%s_retry_%d", name, seconds)
		}
		m.waitingRoom(room, seconds*1000, "retry", name)
		m.route("retry", room, key)
	}

	entrance := name
	if e.take("delay") != nil {
		delay := e.whole("delay")
		entrance = fmt.Sprintf("%s_delay_%d", name, delay)
		m.declare(&topology.Exchange{Name: "delay", Type: topology.Direct, Durable: true})
		m.waitingRoom(entrance, delay, "delay", name)
	}
	for i, item := range e.items("bindings") {
		if short, isShort := item.(topology.Text); isShort { // exchange:key, where the toolkit ends the key at any further colon
			parts := strings.Split(string(short)+":", ":")
			m.route(parts[0], entrance, parts[1])
			if strings.Count(string(short), ":") > 1 {
				e.note("bindings", "the key of "+topology.Show(string(short))+" ends at its second colon, as in the toolkit")
			}
		} else {
			m.readBinding(entrance, e.inner(fmt.Sprintf("%s[%d]", e.pathTo("bindings"), i), item))
		}
	}
}

func (m mapping) readBinding(queue string, e entry) {
	binding := &topology.Binding{Exchange: e.text("exchange"), Destination: queue, RoutingKey: e.text("routing_key"), Arguments: e.table("matches")}
	if match := cmp.Or(e.text("x-match"), "all"); len(binding.Arguments) > 0 {
		binding.Arguments[topology.ArgMatch] = topology.Text(match)
	}
	if len(binding.Arguments) == 0 && e.text("x-match") != "" {
		e.note("x-match", "left out: the binding has no matches")
	}
	if binding.Exchange == "" {
		e.fail("", "the binding has no exchange; add one")
	}
	m.bind(e, m.vhost, binding)
	e.done()
}
