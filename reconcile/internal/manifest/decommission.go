package manifest

import (
	"fmt"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func (l *loader) noteRetirements(block *Decommission) {
	t := l.manifest.Topology
	retire := func(ref topology.Ref, at topology.Position) {
		t.Retired = append(t.Retired, topology.Retirement{Ref: ref, Position: at})
	}
	for _, name := range block.Users {
		retire(topology.UserRef(name), block.At("users."+name))
		t.Mentioned = append(t.Mentioned, topology.Scope{Kind: topology.KindUser})
	}
	seen := map[string]*DecommissionedHost{}
	for _, vhost := range block.VirtualHosts {
		if first := seen[vhost.Name]; first != nil {
			l.fault("duplicate-decommission-vhost", vhost.At("name"), fmt.Sprintf("vhost %q is listed twice, first at %s", vhost.Name, first.At("name")), "join the two entries")
		}
		seen[vhost.Name] = vhost
		if vhost.Delete {
			retire(topology.VHostRef(vhost.Name), vhost.At("name"))
		}
		for _, name := range vhost.Exchanges {
			retire(topology.ExchangeRef(vhost.Name, name), vhost.At("exchanges."+name))
		}
		for _, name := range vhost.Queues {
			retire(topology.QueueRef(vhost.Name, name), vhost.At("queues."+name))
		}
		for _, binding := range vhost.Bindings {
			retire(binding.object(vhost.Name).Ref(), binding.At())
		}
	}
}

// checkRetirements runs once every object is known.
func (l *loader) checkRetirements() {
	t := l.manifest.Topology
	retired := map[topology.Ref]topology.Position{}
	for _, r := range t.Retired {
		retired[r.Ref] = r.Position
	}
	for _, r := range t.Retired {
		_, vhostGoes := retired[topology.VHostRef(r.VHost)]
		switch wanted := t.Get(r.Ref); {
		case wanted != nil:
			l.fault("decommission-"+r.Kind.Name+"-conflict", r.Position, fmt.Sprintf("%s is decommissioned here, and wanted at %s", r.Ref, wanted.Info().At("name")), "remove one of the two")
		case r.Ref == topology.VHostRef("/"), r.Kind == topology.KindExchange && strings.HasPrefix(r.Name, "amq."):
			l.fault("reserved-name", r.Position, r.String()+" is the broker's own, and is never deleted", "remove it from decommission")
		case !r.Kind.Global && !vhostGoes && !l.incomplete && t.Get(topology.VHostRef(r.VHost)) == nil:
			l.fault("missing-decommission-vhost", r.Position, fmt.Sprintf("vhost %q is not declared", r.VHost), "add it to virtualHosts, or write delete: true to delete all of it")
		}
	}
	for _, object := range t.Objects() {
		if ref := object.Ref(); ref.Kind.Access && !ref.Kind.Global {
			if at, gone := retired[topology.UserRef(ref.Name)]; gone {
				l.fault("decommission-user-conflict", object.Info().At("user"), fmt.Sprintf("user %q gets rights here, and is decommissioned at %s", ref.Name, at), "remove one of the two")
			}
		}
	}
}
