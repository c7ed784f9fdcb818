package migrate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

// asTasks is a file in which the queue "jobs" has become "tasks".
func asTasks(file string) string {
	return strings.Replace(file, "name: jobs", "name: tasks, renamedFrom: jobs", 1)
}

func renamesWithRetriesAndDeadLetters(t *testing.T, b *testbroker.Broker) {
	const keys = "retry: [4s], deadLetter: {}, type: "
	old := newSiteOn(t, b, routed(keys+"classic"))
	tr := old.traffic("in", "k").fill(1)
	old.reject()
	old.awaitReady("jobs.dlq", 1)
	tr.fill(200)
	tr.exchange, tr.key = "jobs.retry", "jobs.retry.step1"
	tr.fill(20)
	tr.exchange, tr.key = "in", "k"
	tr.start(2, 5*time.Millisecond)

	renamed := old.holding(asTasks(routed(keys + "quorum")))
	renamed.Migrate = false
	renamed.run(reconcile.Apply, reconcile.ErrBlocked, "MIGRATE")
	renamed.Migrate = true
	renamed.converge()
	renamed.run(reconcile.Drift, nil) // so the old queues and their exchanges have gone

	if found := renamed.replay(reconcile.Selection{}, "tasks.dlq"); found.Picked["tasks"] != 1 {
		t.Errorf("the dead letter does not lead to the new name: %+v", found)
	}
	tr.stop()
	renamed.awaitReady("tasks", len(tr.confirmed))
	tr.wantOnce("tasks")
}

func TestRenameResumesAfterEveryStep(t *testing.T) {
	t.Parallel()
	afterEveryStep(t, func(t *testing.T, n int, stop func(string) bool) {
		old := newSite(t, routed("ttl: 1h"))
		tr := old.traffic("in", "k").fill(40).start(1, 100*time.Millisecond)
		renamed := old.holding(asTasks(routed("ttl: 1h")))
		renamed.interrupt(stop)
		if n%2 == 1 { // the file has changed back for a while
			old.converge()
		}
		renamed.converge()
		renamed.run(reconcile.Drift, nil)
		tr.wantAll("tasks")
	})
}

func TestRenameIsBlockedWhileTheOldNameIsInUse(t *testing.T) {
	t.Parallel()
	t.Run("by a publisher", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, jobs("ttl: 1h"))
		tr := s.asApp().traffic("", "jobs").fill(1).start(1, 200*time.Millisecond)
		s.holding(asTasks(jobs("ttl: 1h"))).pausing().untouched().run(reconcile.Apply, reconcile.ErrBlocked, "sent to the old name")
		tr.wantInOrder()
	})
	t.Run("by another team's dead letters", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, routed("ttl: 1h"))
		s.broker.API(t, "PUT", testbroker.Path("queues", s.vhost, "theirs"), `{"durable":true,"arguments":{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"jobs"}}`)
		renamed := s.holding(asTasks(routed("ttl: 1h")))
		renamed.AllowDestructive = true
		renamed.untouched().run(reconcile.Apply, reconcile.ErrBlocked, "queue theirs would still go to the old name")
	})
}
