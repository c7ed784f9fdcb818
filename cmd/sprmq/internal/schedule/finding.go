package schedule

import (
	"errors"

	"github.com/sphere-rabbitmq/sprmq/cmd/sprmq/internal/report"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

type result string

const (
	clean   result = "clean"
	drifted result = "drift"
	failed  result = "failed"
)

// state is how a check left the broker. Two checks that found the same have equal states.
type state struct {
	result result
	// digest identifies the drift, whatever the queues hold at the time.
	digest string
}

// finding is what one check means.
type finding struct {
	report.Report
	state
	// remaining counts the objects that still differ, and repaired those that apply put right.
	remaining map[string]int
	repaired  int
}

func judge(r report.Report) finding {
	f := finding{Report: r, state: state{result: failed}, repaired: r.Count(topology.Done)}
	if r.Err != nil && !errors.Is(r.Err, reconcile.ErrDrift) && !errors.Is(r.Err, reconcile.ErrBlocked) {
		return f
	}
	f.result, f.remaining = clean, map[string]int{"missing": 0, "different": 0, "unwanted": 0, "undeclared": 0}
	names := map[topology.Action]string{topology.Create: "missing", topology.Update: "different", topology.Replace: "different", topology.Delete: "unwanted", undeclared: "undeclared"}
	var left topology.Plan
	note := func(location string, change topology.Change) {
		change.Target.VHost = location + "\x00" + change.Target.VHost
		left.Changes = append(left.Changes, change)
		f.remaining[names[change.Action]]++
	}
	for _, plan := range r.Plans {
		for _, change := range plan.Changes {
			if change.Outcome != topology.Done {
				note(plan.Location, change)
			}
		}
		for _, ref := range plan.Undeclared {
			note(plan.Location, topology.Change{Action: undeclared, Target: ref})
		}
	}
	if len(left.Changes) > 0 {
		f.state = state{drifted, left.Digest()}
	}
	return f
}

// undeclared lets a digest cover the objects that a plan leaves alone.
const undeclared topology.Action = "leave"

// news is the title of a message, or empty where there is nothing new to tell.
func (f finding) news(last state) string {
	switch {
	case f.repaired > 0 && f.result == drifted:
		return "Some drift was repaired, and some remains"
	case f.repaired > 0 && f.result == clean:
		return "Drift was repaired"
	case f.state == last, f.result == clean && last.result == "":
		return ""
	case f.result == failed:
		return "The check failed, so drift is unknown"
	case f.result == drifted && last.result == drifted:
		return "Drift has changed"
	case f.result == drifted:
		return "Drift was found"
	case last.result == failed:
		return "The check works again, and finds no drift"
	}
	return "Drift has cleared"
}
