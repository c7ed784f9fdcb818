package broker

import (
	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// callsByName is the most calls that a read by name may take. Beyond that, the lists are quicker in all but the largest vhosts.
const callsByName = 256

// byName gives the calls that read extent.Only, with what would show a migration of it.
// It gives nil where the lists must be read.
func byName(extent Extent) (calls []*listing) {
	if len(extent.Only) == 0 {
		return nil
	}
	for _, vhost := range extent.VHosts {
		builtin := endCall(topology.ExchangeRef(vhost, "amq.direct"))
		builtin.provesVHost = true
		calls = append(calls, builtin, endCall(topology.QueueRef(vhost, names.MigrationLock)))
	}
	bound := map[topology.Ref]bool{}
	for _, ref := range extent.Only {
		if dotted(ref.Name, ref.Destination) || len(calls) > callsByName {
			return nil
		}
		if ref.Kind != topology.KindBinding {
			calls = append(calls, endCall(ref), endCall(journal.Helpers{Subject: ref}.Journal()))
			continue
		}
		end := (&topology.Binding{Meta: topology.Meta{VHost: ref.VHost}, Destination: ref.Destination, ToExchange: ref.ToExchange}).To()
		if !bound[end] {
			bound[end] = true
			calls = append(calls, bindingsToCall(end))
		}
	}
	return calls
}

func endCall(end topology.Ref) *listing {
	return &listing{Scope: topology.Scope{Kind: end.Kind, VHost: end.VHost}, path: []string{end.Kind.Name + "s", end.VHost, end.Name}, read: readEnd}
}

func bindingsToCall(end topology.Ref) *listing {
	path := []string{"queues", end.VHost, end.Name, "bindings"}
	if end.Kind == topology.KindExchange {
		path = []string{"exchanges", end.VHost, end.Name, "bindings", "destination"}
	}
	return &listing{Scope: topology.Scope{Kind: topology.KindBinding, VHost: end.VHost}, path: path, read: readBindings}
}
