package reconcile_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

// It runs alone: writing an upstream set restarts every federation link of the broker.
func TestAnExportListsWhatItLeavesOut(t *testing.T) {
	s := newSite(t).holding(`exchanges: [{name: fleeting, autoDelete: true}]
queues: [{name: jobs, bindings: [fleeting]}, {name: replies, autoDelete: true}]
policies: [{name: p, pattern: ^none$, definition: {federation-upstream-set: europe}}]`)
	s.converge()
	s.broker.API(t, http.MethodPut, testbroker.Path("parameters", "federation-upstream-set", s.vhost, "europe"), `{"value": [{"upstream": "paris"}]}`)
	_, err := s.channel().QueueDeclare("", true, true, true, false, nil)
	must(t, err)

	_, result, err := reconcile.Export(t.Context(), s.Options)
	must(t, err)
	want := []string{"queue replies", "exchange fleeting", "federation-upstream-set europe"}
	if len(result.Notes) != len(want) {
		t.Fatalf("got %q", result.Notes)
	}
	for i, note := range result.Notes {
		if !strings.HasPrefix(note, "left out") || !strings.Contains(note, want[i]) {
			t.Errorf("want %s in %q", want[i], note)
		}
	}
}

func TestAPlanSaysWhoWillHaveNoPassword(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	user := s.ownUser()
	s.holding("queues: []\n---\nusers: [{name: " + user + ", password: secret, permissions: {read: .*}}]").converge()
	s.IncludeUsers = true
	export := s.exported()
	notes := func(s site) string { return strings.Join(s.run(reconcile.Plan, nil).Plans[0].Notes, "\n") }
	if said := notes(export); said != "" {
		t.Errorf("of a user who exists: %s", said)
	}
	s.broker.API(t, http.MethodDelete, testbroker.Path("users", user), "")
	if said := notes(export); !strings.Contains(said, "1 user will be made without a password") || !strings.Contains(said, user) {
		t.Errorf("got %q", said)
	}
	export.Variables = func(name string) string {
		if strings.Contains(name, "USER_OF") {
			return "given"
		}
		return ""
	}
	if said := notes(export); said != "" {
		t.Errorf("with the variable set: %s", said)
	}
}
