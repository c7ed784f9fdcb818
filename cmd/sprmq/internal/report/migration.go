package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// nameField is the field in which a replacement differs when it is a rename.
const nameField = "name"

func renamedTo(change topology.Change) (name string, renamed bool) {
	for _, diff := range change.Fields {
		if to, isText := diff.To.(topology.Text); isText && diff.Path == nameField && change.Action == topology.Replace {
			return string(to), true
		}
	}
	return "", false
}

// migrationAsides say what a migration is to do or, once it has been tried, what it did.
func migrationAsides(change topology.Change) (asides []string) {
	m := change.Migration
	if m == nil {
		return nil
	}
	applied := change.Outcome != ""
	switch {
	case m.Moved != nil:
		asides = append(asides, "moved "+topology.Count(*m.Moved, "message"))
	case !applied && change.Load != nil && change.Load.Messages > 0:
		asides = append(asides, "moves "+topology.Count(change.Load.Messages, "message"))
	}
	switch {
	case !applied && m.Unfinished:
		asides = append(asides, "its migration is unfinished, and goes on with phase "+string(m.Phase))
	case applied && change.Outcome != topology.Done && m.Phase != "" && m.Phase != topology.PhaseDone:
		asides = append(asides, "stopped at phase "+string(m.Phase))
	}
	if !applied && len(m.Resting) > 0 {
		asides = append(asides, "pauses what dead-letters into it: "+topology.ShowSome(m.Resting))
	}
	return asides
}

func (r Report) migrationLines(change topology.Change) (lines []line) {
	m := change.Migration
	if m == nil {
		return nil
	}
	var missing, others []line
	for _, consumer := range m.Consumers {
		switch {
		case consumer.Missing:
			missing = append(missing, line{tone: toneRemove, text: "!     consumer did not come back: " + consumerTitle(consumer)})
		case change.Outcome == "": // afterwards, what was expected of it no longer matters
			others = append(others, line{text: "      consumer: " + consumerTitle(consumer), aside: consumer.Expect})
		}
	}
	lines = append(lines, missing[:r.shownOf(len(missing))]...)
	lines = append(lines, r.moreLines(len(missing), "!     ")...)
	listed := len(others)
	if !r.Verbose {
		listed = min(listed, consumersShown)
	}
	lines = slices.Concat(lines, others[:listed], andMore(len(others)-listed, "      "))
	for _, warning := range m.Warnings[:r.shownOf(len(m.Warnings))] {
		lines = append(lines, line{tone: toneChange, text: "      warning: " + warning})
	}
	return append(lines, r.moreLines(len(m.Warnings), "      ")...)
}

func consumerTitle(consumer topology.Consumer) string {
	if consumer.Library == "" {
		return consumer.String()
	}
	return consumer.String() + ", with " + topology.Show(consumer.Library)
}

// pauseLines name each paused user once, however many migrations share the pause.
// They come before the changes, so that a report which is cut short still has them.
func (r Report) pauseLines(plan *reconcile.BrokerPlan) []line {
	users := map[string]topology.PausedUser{}
	for _, change := range plan.Changes {
		if change.Migration != nil {
			for _, user := range change.Migration.Paused {
				users[user.Name] = user
			}
		}
	}
	if len(users) == 0 {
		return nil
	}
	lines := []line{{tone: toneChange, text: "paused for the swap", aside: "their connections are closed, in every vhost"}}
	for _, name := range slices.Sorted(maps.Keys(users))[:r.shownOf(len(users))] {
		lines = append(lines, line{text: fmt.Sprintf("      user %s: %s", topology.Show(name), r.connections(users[name]))})
	}
	return slices.Concat(lines, r.moreLines(len(users), "      "), []line{{}})
}

func (r Report) connections(user topology.PausedUser) string {
	vhosts := slices.Sorted(maps.Keys(user.Connections))
	if len(vhosts) == 0 {
		return "no connections"
	}
	var counts []string
	for _, vhost := range vhosts[:r.shownOf(len(vhosts))] {
		counts = append(counts, topology.Count(user.Connections[vhost], "connection")+" in vhost "+topology.Show(vhost))
	}
	if more := len(vhosts) - len(counts); more > 0 {
		counts = append(counts, "and more in "+topology.Count(more, "other vhost"))
	}
	return strings.Join(counts, ", ")
}
