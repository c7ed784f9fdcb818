package plan

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func TestEvidenceOnTheDefaultExchange(t *testing.T) {
	vhost, queue := topology.VHostRef("v"), topology.QueueRef("v", "jobs")
	writer := func(pattern string) Clients { return Clients{Writes: map[string]string{"admin": ".*", "app": pattern}} }
	connected := func(clients Clients, user string) Clients {
		clients.Connections = map[string]map[string]int{user: {"v": 1}}
		return clients
	}
	used := Fact[DirectTraffic]{Value: DirectTraffic{Ever: true, Lately: true}}
	const declared, renamed = "queues: [{name: jobs, type: quorum, directPublishers: false}]", "queues: [{name: tasks, renamedFrom: jobs}]"
	for name, c := range map[string]struct {
		to      string
		clients Clients
		direct  Fact[DirectTraffic]
		pause   bool
		// want is a part of the blockers, or else of the migration. waits is set where the statistics must be fresh.
		want  string
		waits bool
	}{
		"nobody else may write":              {clients: writer("^orders$"), direct: used, want: string(topology.NoWriter)},
		"a writer who has never used it":     {clients: writer(".*"), want: string(topology.NeverUsed)},
		"who is connected now":               {clients: connected(writer(".*"), "app"), want: string(topology.NeverUsed), waits: true},
		"a list of connections that lags":    {clients: Clients{Behind: true}, want: string(topology.NeverUsed), waits: true},
		"a writer who has":                   {clients: writer("^amq"), direct: used, want: "PAUSE_CLIENTS=true"},
		"who is paused":                      {clients: writer("^amq"), direct: used, pause: true, want: "Paused:[{Name:app"},
		"no statistics":                      {clients: writer(".*"), direct: Fact[DirectTraffic]{Unknown: "turn them on"}, want: "(turn them on)"},
		"a user from LDAP":                   {clients: connected(Clients{}, "ldap"), direct: used, pause: true, want: "and so not ldap"},
		"a client with sprmq's own user":     {clients: connected(Clients{}, "admin"), direct: used, pause: true, want: "as sprmq does"},
		"a shovel":                           {clients: Clients{Shovels: map[string]string{"jobs": "in"}}, pause: true, want: "shovel in sends to it"},
		"the file's word":                    {to: declared, clients: writer(".*"), direct: Fact[DirectTraffic]{Value: DirectTraffic{Ever: true}}, want: string(topology.FileSaysSo)},
		"which the statistics contradict":    {to: declared, clients: writer(".*"), direct: used, want: "but the queue has no binding"},
		"a rename, which no pause can cover": {to: renamed, clients: writer(".*"), direct: used, pause: true, want: "sent to the old name"},
	} {
		observed := holding(observe(t, jobs), 5, 0)
		observed.Settled = nil
		observed.Clients.Set(vhost, c.clients)
		observed.Direct.Put(vhost, c.direct)
		observed.Usage.Set(queue, Usage{Published: true})
		desired := desire(t, cmp.Or(c.to, quorumJobs))
		desired.PauseClients = c.pause
		plan, questions := Make(desired, observed)
		got := blockers(plan)
		if got == "" {
			got = fmt.Sprintf("%+v", *plan.Changes[0].Migration)
		}
		if waits := questions[AskSettled] != nil; !strings.Contains(got, c.want) || waits != c.waits {
			t.Errorf("%s: want %q, got %q; it waits: %v", name, c.want, got, waits)
		}
	}
}

func TestARenameIsPlannedOnlyWhileTheOldNameStands(t *testing.T) {
	const to = "exchanges: [{name: in}], queues: [{name: tasks, renamedFrom: jobs, bindings: [{exchange: in, routingKey: k}]}]"
	for from, want := range map[string]string{
		"jobs":  "[replace queue jobs create queue tasks]",
		"tasks": "[]",
	} {
		var steps []string
		live := observe(t, "exchanges: [{name: in}], queues: [{name: "+from+", bindings: [{exchange: in, routingKey: k}]}]")
		for _, change := range Steps(desire(t, to), live).Changes {
			steps = append(steps, fmt.Sprint(change.Action, " ", change.Target))
		}
		if got := fmt.Sprint(steps); got != want {
			t.Errorf("beside %s: got %s, want %s", from, got, want)
		}
	}
}

func TestAPartitionedQueueIsNotRenamed(t *testing.T) {
	plan, _ := Make(desire(t, "queues: [{name: tasks, renamedFrom: jobs, partitions: 2}]"), holding(observe(t, "queues: [{name: jobs, partitions: 2}]"), 0, 0))
	if got := blockers(plan); !strings.Contains(got, "a partitioned queue cannot be renamed") {
		t.Errorf("got %q", got)
	}
}
