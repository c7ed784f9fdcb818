package reconcile

import (
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// whole joins the plans of all brokers.
func (r *Result) whole() *topology.Plan {
	if len(r.Plans) == 1 && r.Plans[0].Location == "" {
		return r.Plans[0].Plan
	}
	whole := &topology.Plan{}
	for _, plan := range r.Plans {
		for _, change := range plan.Changes {
			change.Target.VHost = plan.Location + "\x00" + change.Target.VHost // the same change elsewhere is another plan
			whole.Changes = append(whole.Changes, change)
		}
		whole.Undeclared = append(whole.Undeclared, plan.Undeclared...)
		whole.Unchanged += plan.Unchanged
	}
	return whole
}

// changes lists those of all brokers.
func (r *Result) changes() (changes []topology.Change) {
	for _, plan := range r.Plans {
		changes = append(changes, plan.Changes...)
	}
	return changes
}

// Summary counts the changes of every plan.
func (r *Result) Summary() topology.Summary { return r.whole().Summary() }

// Digest identifies the plans, for Options.ExpectPlan.
func (r *Result) Digest() string { return r.whole().Digest() }

// Drifted reports whether any broker differed from the file when the plans were made.
func (r *Result) Drifted() bool {
	return slices.ContainsFunc(r.Plans, func(plan *BrokerPlan) bool { return plan.Drifted() })
}

// Count gives the number of changes with an outcome.
func (r *Result) Count(outcome topology.Outcome) (count int) {
	for _, change := range r.changes() {
		if change.Outcome == outcome {
			count++
		}
	}
	return count
}
