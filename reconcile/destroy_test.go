package reconcile_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

func (s site) exists() bool {
	_, err := s.broker.Call(http.MethodGet, testbroker.Path("vhosts", s.vhost), "")
	return err == nil
}

func TestDestroyAndPurgeNeedBothConsents(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding("queues: [{name: jobs}]")
	s.converge()
	s.fill("jobs", 2)
	for _, do := range []verb{reconcile.Destroy, reconcile.Purge} {
		s.with(consenting).with(func(o *reconcile.Options) { o.AllowDestructive = false }).run(do, reconcile.ErrNotApproved)
		s.with(consenting).with(func(o *reconcile.Options) { o.Approve = nil }).run(do, reconcile.ErrNotApproved)
		plan := s.with(func(o *reconcile.Options) { o.DryRun = true }).run(do, nil).Plans[0]
		if load := plan.Changes[len(plan.Changes)-1].Load; load.Messages != 2 {
			t.Fatalf("the dry run shows %v", load)
		}
	}
	s.wantReady("jobs", 2)
}

func TestDestroyKeepsAVHostThatHoldsSomethingForeign(t *testing.T) {
	for name, path := range map[string][]string{"queue": {"queues", "theirs"}, "policy": {"policies", "theirs"}} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(t *testing.T, s site) {
				s = s.holding("queues: [{name: jobs, type: quorum, retry: [1s], bindings: [amq.topic]}]").with(consenting)
				s.converge()
				s.api(http.MethodPut, `{"durable": true, "pattern": "x", "definition": {"max-length": 1}}`, path[0], path[1])
				s.run(reconcile.Destroy, nil)
				if left := slices.Concat(s.names("queues"), s.names("exchanges"), s.names("policies")); fmt.Sprint(left) != "[theirs]" {
					t.Fatalf("left: %q", left)
				}
				if s.with(pruning).run(reconcile.Destroy, nil); s.exists() {
					t.Fatal("PRUNE left the vhost")
				}
				s.wantChanges(s.run(reconcile.Destroy, nil))
			})
		})
	}
}

func TestDestroyOfNamedQueuesTakesNothingElse(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding("queues: [{name: one, deadLetter: true}, {name: two}]").with(consenting).with(pruning)
	s.converge()
	s.Queues = []string{"one"}
	s.wantChanges(s.run(reconcile.Destroy, nil), "delete queue one")
}

func TestPurgeEmptiesJustWhatItIsAskedTo(t *testing.T) {
	overBoth(t, func(_ *testing.T, s site) {
		s = s.holding(`queues:
- {name: jobs, type: quorum, deadLetter: true, debugQueue: true, bindings: [amq.topic]}
- {name: log, type: stream}
---
debugQueues: {enabled: true}`).with(consenting)
		s.converge()
		s.api(http.MethodPut, `{"durable": true}`, "queues", "theirs")
		queues := []string{"jobs.debug", "jobs.dlq", "jobs", "theirs"}
		for _, queue := range queues {
			s.fill(queue, 1)
		}
		for i, narrow := range []func(*reconcile.Options){
			func(o *reconcile.Options) { o.DebugOnly = true },
			func(o *reconcile.Options) { o.Queues = []string{"jobs.dlq"} },
			func(*reconcile.Options) {},
		} {
			s.with(narrow).run(reconcile.Purge, nil)
			s.wantReady(queues[i], 0)
			for _, spared := range queues[i+1:] {
				s.wantReady(spared, 1)
			}
		}
	})
}
