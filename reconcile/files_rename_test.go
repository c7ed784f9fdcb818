package reconcile_test

import (
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

func TestMigrationKeysAreNeverDrift(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.holding("queues: [{name: jobs, retry: [1s]}]").converge()
	s.holding("queues: [{name: jobs, retry: [1s], renamedFrom: gone, directPublishers: false}]").run(reconcile.Drift, nil)
}

func TestAnIgnoredQueueCannotBeRenamed(t *testing.T) {
	t.Parallel()
	result := newSite(t).holding("ignore: ['ol*']\nqueues: [{name: jobs, retry: [1s], renamedFrom: old}]").run(reconcile.Plan, reconcile.ErrInvalid)
	if d := result.Diagnostics; len(d) != 1 || d[0].Code != "ignored-old-name" {
		t.Fatalf("got %v", d)
	}
}
