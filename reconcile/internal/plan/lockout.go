package plan

import (
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func unknownUser(v *view, change *topology.Change) []string {
	user := topology.UserRef(change.Target.Name)
	if change.Action != topology.Create || v.desired.Get(user) != nil || v.live.Get(user) != nil {
		return nil
	}
	return []string{"there is no " + user.String() + "; check the name, or declare it under users"}
}

// locksOutOperator stops a plan from shutting out the user who runs it.
func locksOutOperator(v *view, change *topology.Change) []string {
	if change.Implied || change.Target.Name != v.observed.Operator.Name {
		return nil
	}
	if harm := v.harmToOperator(change); harm != "" {
		return []string{"it would " + harm + " the user who runs this plan; apply it as another administrator"}
	}
	return nil
}

var everyName = []topology.Text{".*", "^.*", "^.*$", ".+"}

func (v *view) harmToOperator(change *topology.Change) string {
	switch to := change.To.(type) {
	case nil:
		return "delete"
	case *topology.User:
		if !slices.Contains(topology.SplitTags(to.Tags), "administrator") {
			return "take the administrator tag from"
		}
		changesPassword := slices.ContainsFunc(change.Fields, func(diff topology.FieldDiff) bool { return diff.Path == "password" })
		if changesPassword && !to.Accepts(string(v.observed.Login)) {
			return "change the password of"
		}
		return ""
	case *topology.Permission:
		// A first entry only grants, except in a new vhost, whose creator starts with every right.
		if change.From == nil && v.live.Get(topology.VHostRef(to.VHost)) != nil {
			return ""
		}
	}
	for _, diff := range change.Fields {
		if pattern, _ := diff.To.(topology.Text); !slices.Contains(everyName, pattern) {
			return "narrow the rights of"
		}
	}
	return ""
}
