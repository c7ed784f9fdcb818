package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// load reads the keys of one vhost, named v.
func load(t *testing.T, body string) *topology.Topology {
	t.Helper()
	loaded := manifest.Load([]manifest.File{{Content: fmt.Appendf(nil, "virtualHosts: [{name: v, %s}]", body)}}, func(string) string { return "" })
	if !loaded.Valid() {
		t.Fatal(loaded.Diagnostics)
	}
	return loaded.Topology
}

// observe gives a broker that holds body, with no facts.
func observe(t *testing.T, body string) *Observed {
	snapshot := &topology.Snapshot{Topology: load(t, body), Operator: topology.Operator{Name: "admin", Tags: []string{"administrator"}}}
	snapshot.Server.Version = "4.2.5"
	for _, object := range snapshot.Objects() {
		if isPolicy(object.Ref().Kind) {
			snapshot.Policies.Add(object)
		}
	}
	return Observe(snapshot)
}

// holding answers every question: each queue has so many messages and consumers, and nothing else is in the way.
func holding(o *Observed, messages, consumers int) *Observed {
	for _, object := range o.Objects() {
		switch ref := object.Ref(); ref.Kind {
		case topology.KindQueue:
			o.Glance.Set(ref, Glance{Load: topology.Load{Messages: messages, Consumers: consumers}})
			o.Backlog.Set(ref, int64(messages))
			o.Bytes.Set(ref, 100*int64(messages))
			o.Consumers.Set(ref, consumers)
			o.Untouched.Set(ref, true)
			o.Usage.Set(ref, Usage{})
		case topology.KindExchange:
			o.Published.Set(ref, false)
		case topology.KindVHost:
			o.MaxQueues.Set(ref, -1)
			o.Clients.Set(ref, Clients{})
			o.Federation.Set(ref, Federation{Upstreams: slices.Collect(topology.All[*topology.FederationUpstream](o.Topology))})
		}
	}
	for _, name := range []string{"far", "there"} {
		o.Namesakes.Set(topology.Ref{Kind: topology.KindFederationUpstream, VHost: "v", Name: name}, nil)
	}
	o.Settled.Set(topology.Ref{}, struct{}{})
	o.Alarm.Set(topology.Ref{}, false)
	o.LacksPlugin.Set(topology.Ref{Kind: topology.KindFederationUpstream}, false)
	return o
}

func desire(t *testing.T, body string) *Desired {
	return &Desired{Topology: load(t, body), Prune: true, Migrate: true}
}

// blockers gives every reason, a line each.
func blockers(plan *topology.Plan) string {
	var lines []string
	for _, change := range plan.Changes {
		for _, blocker := range change.Blockers() {
			lines = append(lines, fmt.Sprintf("%s %s: %s", change.Action, change.Target, blocker))
		}
	}
	return strings.Join(lines, "\n")
}
