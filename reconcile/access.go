package reconcile

import (
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// blockLockout stops a plan from shutting out the user who runs it, and from
// giving rights to a user who does not exist. No switch lifts either.
func (r *run) blockLockout(plan *topology.Plan) {
	for i := range plan.Changes {
		change := &plan.Changes[i]
		if !change.Target.Kind.Access || change.Implied {
			continue
		}
		if user := topology.UserRef(change.Target.Name); change.Action == topology.Create && r.wanted.Get(user) == nil && r.live.Get(user) == nil {
			change.Blocked = &topology.Blocker{Reason: "there is no " + user.String() + "; check the name, or declare it under users"}
		} else if harm := r.harmToOperator(change); harm != "" {
			change.Blocked = &topology.Blocker{Reason: "it would " + harm + " the user who runs this plan; apply it as another administrator"}
		}
	}
}

func (r *run) harmToOperator(change *topology.Change) string {
	if change.Target.Name != r.live.Operator.Name {
		return ""
	}
	switch to := change.To.(type) {
	case nil:
		return "delete"
	case *topology.User:
		if !slices.Contains(topology.SplitTags(to.Tags), "administrator") {
			return "take the administrator tag from"
		}
		changesPassword := slices.ContainsFunc(change.Fields, func(diff topology.FieldDiff) bool { return diff.Path == "password" })
		if changesPassword && !to.Accepts(r.broker.Endpoint().Password) {
			return "change the password of"
		}
		return ""
	case *topology.Permission:
		// A first entry only grants, except in a new vhost, whose creator starts with every right.
		if change.From == nil && r.live.Get(topology.VHostRef(to.VHost)) != nil {
			return ""
		}
	}
	for _, diff := range change.Fields {
		if pattern, _ := diff.To.(topology.Text); !slices.Contains([]topology.Text{".*", "^.*", "^.*$", ".+"}, pattern) {
			return "narrow the rights of"
		}
	}
	return ""
}
