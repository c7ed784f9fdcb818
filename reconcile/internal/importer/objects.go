package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Definitions files and the admin toolkit both spell objects as the management API does.
// The toolkit leaves the default to that API, where nothing is durable unless it says so.

func apiExchange(name string, e entry, durable bool) *topology.Exchange {
	return &topology.Exchange{
		Name: name, Type: topology.ExchangeType(cmp.Or(e.text("type"), "direct")), Durable: e.flag("durable", durable),
		AutoDelete: e.flag("auto_delete", false), Internal: e.flag("internal", false), Arguments: e.table("arguments"),
	}
}

func apiQueue(name string, e entry, durable bool, byDefault topology.QueueType) *topology.Queue {
	queue := newQueue(name, e.flag("durable", durable), e.flag("auto_delete", false), e.typedTable("arguments", effective.ArgumentNeed), byDefault)
	if stated := e.values.Text("type"); e.used["type"] && stated != "" && stated != string(queue.Type) {
		e.note("type", "the queue is imported as "+topology.Show(string(queue.Type))+", as its other keys make it")
	}
	return queue
}

func newQueue(name string, durable, autoDelete bool, arguments topology.Table, byDefault topology.QueueType) *topology.Queue {
	if !durable || autoDelete {
		byDefault = topology.Classic // the only type that can be
	}
	return &topology.Queue{
		Name: name, Type: cmp.Or(topology.QueueType(arguments.Text(topology.ArgQueueType)), byDefault, topology.Classic),
		Durable: durable, AutoDelete: autoDelete, Arguments: arguments.Without(topology.ArgQueueType),
	}
}

func apiRights(e entry, byDefault topology.Rights) topology.Rights {
	return topology.Rights{
		Configure: cmp.Or(e.text("configure"), byDefault.Configure),
		Write:     cmp.Or(e.text("write"), byDefault.Write),
		Read:      cmp.Or(e.text("read"), byDefault.Read),
	}
}

func (t *target) apiPolicy(name, vhost string, e entry) *topology.Policy {
	policy := &topology.Policy{Name: name, Pattern: e.text("pattern"), ApplyTo: e.text("apply-to"), Priority: e.whole("priority"), Definition: topology.Table{}}
	policy.VHost = vhost
	definition := e.typedTable("definition", effective.PolicyNeed)
	var mirroring []string
	for _, key := range slices.Sorted(maps.Keys(definition)) {
		if strings.HasPrefix(key, "ha-") {
			mirroring = append(mirroring, topology.Show(key))
		} else {
			policy.Definition[key] = definition[key]
		}
	}
	if mirroring != nil {
		t.note(e.file, subject(policy.Ref()), "left out "+strings.Join(mirroring, ", ")+
			": RabbitMQ 4 refuses mirroring keys; move these queues to type quorum, or on 3.x add the keys back to keep them mirrored")
	}
	return policy
}

func tagsOf(e entry) []string { return topology.SplitTags(e.texts("tags")) }
