package reconcile

import (
	"context"
	"fmt"
	"strings"
)

// Apply makes the broker hold what the files declare, and succeeds only once
// it has read that back. A blocked plan changes nothing. After any other
// failure each change has its Outcome, and a second Apply finishes the job.
func Apply(ctx context.Context, options Options) (*Result, error) {
	return verb{executes: true}.do(ctx, options)
}

// Ensure is Apply for a service's start. It reads only the objects that the files name, unless a change needs more.
// Its error holds all that went wrong, faults in the file and blocked changes included, ready to be logged.
func Ensure(ctx context.Context, options Options) error {
	result, err := verb{executes: true, byName: true}.do(ctx, options)
	if err == nil {
		return nil
	}
	var details strings.Builder
	for _, diagnostic := range result.Diagnostics {
		fmt.Fprintf(&details, "\n%s", diagnostic)
	}
	for _, change := range result.changes() {
		for _, blocker := range change.Blockers() {
			fmt.Fprintf(&details, "\n%s %s: %s", change.Action, change.Target, blocker)
		}
	}
	return fmt.Errorf("%w%s", err, &details)
}
