package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// right is one permission on one name.
type right struct{ permission, name string }

const configure, write, read = "configure", "write", "read"

// missingRight names the tag or the permissions that the user lacks for a step.
func missingRight(v *view, change *topology.Change) []string {
	operator := v.observed.Operator
	if !v.desired.Writes || change.Implied {
		return nil
	}
	if tag := change.Target.Kind.Tag(); tag != "" {
		if operator.Has(tag) {
			return nil
		}
		return []string{fmt.Sprintf("user %q needs the %s tag", operator.Name, tag)}
	}
	return v.lacking(change.Target.VHost, rightsNeeded(change))
}

// missingHelperRights names what a migration needs beyond a declaration: to take the messages, move the bindings and use the helpers.
func missingHelperRights(v *view, change *topology.Change) []string {
	if !v.desired.Writes || !swaps(change) {
		return nil
	}
	subject := change.Target
	needed := []right{{read, subject.Name}, {write, subject.Name}}
	for _, binding := range v.before().inbound[subject] {
		if source := (right{read, binding.Exchange}); !slices.Contains(needed, source) {
			needed = append(needed, source)
		}
	}
	reasons := v.lacking(subject.VHost, needed)
	helper := journal.Helpers{Subject: subject}.Journal().Name
	if len(v.lacking(subject.VHost, []right{{configure, names.MigrationLock}, {configure, helper}, {write, helper}, {read, helper}})) > 0 {
		reasons = append(reasons, fmt.Sprintf("user %q needs the configure, write and read permissions on %s*, for the helpers", v.observed.Operator.Name, names.MigrationPrefix))
	}
	return reasons
}

func (v *view) lacking(vhost string, rights []right) (reasons []string) {
	held := v.operatorRights(vhost)
	if held == nil {
		return nil
	}
	patterns := map[string]string{configure: held.Configure, write: held.Write, read: held.Read}
	for _, needed := range rights {
		if v.pattern(cmp.Or(patterns[needed.permission], "^$")).Match(needed.name) == effective.No {
			reasons = append(reasons, fmt.Sprintf("user %q needs the %s permission on %s", v.observed.Operator.Name, needed.permission, topology.Show(needed.name)))
		}
	}
	return reasons
}

// operatorRights are those that the user has once the plan has written its permissions.
// They are nil where only the broker can judge: it lets none but an administrator read permissions, even their own.
func (v *view) operatorRights(vhost string) *topology.Rights {
	operator := v.observed.Operator
	if step := v.steps[topology.PermissionRef(vhost, operator.Name)]; step != nil && step.To != nil {
		return &step.To.(*topology.Permission).Rights
	}
	// Whoever makes a vhost gets every right in it.
	if !operator.Has("administrator") || v.live.Get(topology.VHostRef(vhost)) == nil {
		return nil
	}
	return ask(v, AskRights, v.observed.Rights, topology.VHostRef(vhost)).Value
}

func (v *view) pattern(text string) *effective.Pattern {
	if v.patterns[text] == nil {
		v.patterns[text] = effective.Compile(text)
	}
	return v.patterns[text]
}

func rightsNeeded(change *topology.Change) []right {
	name := change.Target.Name
	switch {
	case change.Target.Kind == topology.KindBinding:
		return []right{{read, name}, {write, change.Target.Destination}}
	case change.Action == topology.Purge:
		return []right{{read, name}}
	}
	needed := []right{{configure, name}}
	var arguments topology.Table
	switch object := change.To.(type) {
	case *topology.Queue:
		arguments = object.Arguments
	case *topology.Exchange:
		arguments = object.Arguments
	}
	// To the broker, naming a dead-letter or an alternate exchange is like binding to it.
	if fallback, set := arguments[fallbackKey(change.Target)].(topology.Text); set {
		needed = append(needed, right{read, name}, right{write, cmp.Or(string(fallback), "amq.default")})
	}
	return needed
}
