package plan

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func TestEveryStepSaysWhatItDoesToMessages(t *testing.T) {
	for _, kind := range topology.Kinds {
		actions := []topology.Action{topology.Create, topology.Delete}
		if kind.Immutable {
			actions = append(actions, topology.Replace)
		} else if kind != topology.KindBinding {
			actions = append(actions, topology.Update)
		}
		for _, action := range actions {
			step := stepKinds[stepKey{kind, action}]
			if step.impact.Waiting == "" || step.impact.ToCome == "" {
				t.Errorf("stepKinds does not say what it does to %s a %s", action, kind.Label)
			}
			harms := step.impact.Waiting == topology.Dropped || step.impact.Waiting == topology.MayBeDropped || step.impact.ToCome == topology.LoseARoute
			guarded := slices.ContainsFunc(slices.Concat(step.guards, step.applyGuards), func(g guard) bool { return g.unless == topology.AllowDestructive })
			if harms && !guarded && kind != topology.KindVHost { // a vhost's queues and exchanges are steps of their own
				t.Errorf("no guard needs ALLOW_DESTRUCTIVE to %s a %s", action, kind.Label)
			}
		}
	}
}

type novelty struct{ topology.Queue }

var kindNovelty = &topology.Kind{Name: "novelty", Label: "novelty"}

func (*novelty) Ref() topology.Ref { return topology.Ref{Kind: kindNovelty, VHost: "v"} }

func TestAStepOfAnUndeclaredKindIsBlocked(t *testing.T) {
	desired := desire(t, "queues: []")
	desired.Add(&novelty{})
	if plan, _ := Make(desired, observe(t, "queues: []")); !strings.Contains(blockers(plan), "does not know what it does to messages to create a novelty") {
		t.Errorf("got %q", blockers(plan))
	}
}

func TestAnUnchangedPlanAsksNothing(t *testing.T) {
	body := withDead + policies("a 0 jobs "+toDead)
	if plan, questions := Make(desire(t, body), observe(t, body)); plan.Drifted() || len(questions) > 0 {
		t.Errorf("got %+v and %v", plan, questions)
	}
}

func TestEffectsGoFromNowToTheEndOfThePlan(t *testing.T) {
	const queues = "exchanges: [{name: e}], queues: [{name: a}, {name: b, arguments: {x-max-length: 200}}], "
	from, to := queues+policies("old 0 . max-length: 300"), queues+policies("new 1 . max-length: 400")
	plan, _ := Make(desire(t, to), holding(observe(t, from), 7, 1))
	var got []string
	for _, change := range plan.Changes {
		for _, effect := range change.Effects {
			got = append(got, fmt.Sprint(change.Target, effect.Target, effect.Settings, effect.Load))
		}
	}
	// On b its own argument wins throughout, and an exchange has no length.
	if want := "policy new queue a [{max-length 300 400}] 7 messages, 1 consumer"; len(got) != 1 || got[0] != want {
		t.Errorf("got %q", got)
	}
}

func TestAPlanSurvivesJSON(t *testing.T) {
	desired := desire(t, `queues: [{name: jobs, type: quorum, retry: [1s], arguments: {ratio: 2.0, big: 9007199254740993}, bindings: [{exchange: amq.headers, headers: {n: 1}}]}],
federationUpstreams: [{name: f, uri: 'amqp://u:secret@h'}], `+policies("p 0 . max-length: 5"))
	desired.Add(&topology.User{Name: "u", Password: "secret"})
	plan, _ := Make(desired, holding(observe(t, "queues: [{name: jobs}, {name: old}]"), 100, 1))
	written, err := json.Marshal(plan)
	if err != nil {
		t.Fatal(err)
	}
	var read topology.Plan
	if err := json.Unmarshal(written, &read); err != nil {
		t.Fatal(err)
	}
	again, _ := json.Marshal(read)
	if string(again) != string(written) || read.Digest() != plan.Digest() || read.Changes[0].Target != plan.Changes[0].Target {
		t.Errorf("written:\n%s\nread:\n%s", written, again)
	}
	if !strings.Contains(string(written), `"effects"`) || !strings.Contains(string(written), `"blocked"`) || strings.Contains(string(written), "secret") {
		t.Errorf("it lacks effects or blockers, or shows a secret:\n%s", written)
	}
}

func TestAMeshKeepsItsUpstreamQueuesFromNowOn(t *testing.T) {
	mesh := func(options string) *topology.Topology {
		file := "virtualHosts: [{name: v, exchanges: [{name: e}], mesh: {exchanges: ^e$, options: {" + options + "}}}]"
		const location = "\n---\nlocation: {name: %[1]s, federationUri: 'amqp://%[1]s'}\nbroker: {managementUrl: 'http://%[1]s'}"
		file += fmt.Sprintf(location, "here") + fmt.Sprintf(location, "there")
		return manifest.Load([]manifest.File{{Content: []byte(file)}}, func(string) string { return "" }).Locations[0].Topology
	}
	const made = "exchanges: [{name: e}], policies: [{name: mesh, pattern: ^e$, applyTo: exchanges, definition: {federation-upstream-set: all}}], " +
		"federationUpstreams: [{name: there, uri: 'amqp://there/v', options: {%s}}]"
	planFor := func(options, held string) *topology.Plan {
		plan, _ := Make(&Desired{Topology: mesh(options)}, holding(observe(t, held), 0, 0))
		return plan
	}
	created := planFor("", "queues: []").Changes
	if body := created[len(created)-1].To.(topology.Resource).Body(); body.Table("value")[topology.CleanupMode] != topology.CleanupNever {
		t.Errorf("a new upstream is %s", body)
	}
	safe, older := fmt.Sprintf(made, "resource-cleanup-mode: never"), fmt.Sprintf(made, "")
	if planFor("", safe).Drifted() || planFor("", older).Drifted() {
		t.Error("an unchanged mesh has drifted")
	}
	if plan := planFor("prefetch-count: 5", safe); len(plan.Changes) != 1 || plan.Blocked() {
		t.Errorf("a change to a new mesh gave %+v", plan.Changes)
	}
	if !planFor("prefetch-count: 5", older).Blocked() {
		t.Error("a change to an older mesh is not blocked")
	}
}

func TestThePlannerImportsNothingThatDoesIO(t *testing.T) {
	const format = `{{if not .Standard}}{{range .Imports}}{{$.ImportPath}} {{.}}{{"\n"}}{{end}}{{end}}`
	listed, err := exec.Command("go", "list", "-deps", "-f", format, ".").Output()
	if err != nil || len(listed) == 0 {
		t.Fatal("go list:", err)
	}
	for line := range strings.Lines(string(listed)) {
		importer, imported, _ := strings.Cut(strings.TrimSpace(line), " ")
		ours := strings.Contains(importer, "/sprmq/")
		reachesOut := slices.Contains([]string{"net", "net/http", "os/exec", "syscall"}, imported)
		touchesFiles := slices.Contains([]string{"os", "io", "io/fs", "log", "log/slog", "context"}, imported)
		if reachesOut || ours && touchesFiles {
			t.Errorf("%s imports %s", importer, imported)
		}
	}
}
