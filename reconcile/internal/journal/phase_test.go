package journal

import (
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Each write of a migration in turn, and the phase that then follows: while the swap is due, and once it is not.
func TestPhaseAfterEachWrite(t *testing.T) {
	h := Helpers{topology.QueueRef("v", "jobs")}
	parts := Parts{}
	diverted := &topology.Binding{Meta: h.Meta(), Exchange: "in", Destination: h.Name(Gate), ToExchange: true}
	add := func(objects ...topology.Object) {
		for _, object := range objects {
			parts.Add(object)
		}
	}
	want := func(after string, due, notDue topology.Phase) {
		t.Helper()
		if got := [2]topology.Phase{h.NextForQueue(parts, "jobs", true), h.NextForQueue(parts, "jobs", false)}; got != [2]topology.Phase{due, notDue} {
			t.Errorf("after %s: got %q, want %q and %q", after, got, due, notDue)
		}
	}
	want("nothing", topology.PhaseBuild, topology.PhaseDone)
	add(h.Fanout(Gate))
	want("the gate", topology.PhaseBuild, topology.PhaseCleanUp)
	add(h.Scaffold(topology.Classic)...)
	add(h.Link(Gate, "jobs"))
	want("its opening", topology.PhaseBuild, topology.PhaseCleanUp)
	add(h.Spill())
	want("the spill", topology.PhaseShut, topology.PhaseCleanUp)
	add(diverted)
	want("a diverted binding", topology.PhaseShut, topology.PhaseRebind)
	parts.Remove(h.Subject)
	want("the queue's deletion, which shuts the gate", topology.PhaseSwap, topology.PhaseRefill)
	parts.Remove(h.Fanout(Return).Ref())
	want("the loss of a helper", topology.PhaseBuild, topology.PhaseBuild)
	add(h.Fanout(Return), h.Link(Gate, "jobs"))
	parts.Remove(diverted.Ref())
	parts.Remove(h.Store(Inflow, topology.Classic).Ref())
	want("the first step of the clean-up", topology.PhaseBuild, topology.PhaseCleanUp)
	parts.Remove(h.Journal())
	want("the last", topology.PhaseBuild, topology.PhaseDone)
}

// The record is what a killed run of this release leaves for every later one.
func TestStoredPause(t *testing.T) {
	const name, value = "sprmq.migration.v1.308738a1f4dfb822.pause", topology.Text(`{"vhost":"shop","limits":{"app":-1,"web":50}}`)
	pause, ok := ReadPause(name, value)
	if !ok || pause.Limits["app"] != -1 || pause.Limits["web"] != 50 || pause.Value() != value {
		t.Errorf("got %+v, %v", pause, ok)
	}
	if _, ok := ReadPause("cluster_name", value); ok {
		t.Error("another parameter was taken for a pause")
	}
}
