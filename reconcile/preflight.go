package reconcile

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// checkWritable finds, before anything changes, what the user or the transport will not be able to do.
func (r *run) checkWritable(ctx context.Context) error {
	operations, operator := operationsOf(r.plan.Changes), r.live.Operator
	vhosts := map[string]bool{}
	for _, operation := range operations {
		ref := operation.Object.Ref()
		if tag := ref.Kind.Tag(); tag != "" && !operator.Has(tag) {
			return fmt.Errorf("user %q needs the %s tag to %s", operator.Name, tag, operation)
		} else if tag == "" && r.live.Get(topology.VHostRef(ref.VHost)) != nil {
			vhosts[ref.VHost] = true
		}
	}
	// Only an administrator may read permissions, even their own.
	if operator.Has("administrator") && len(vhosts) > 0 {
		if err := r.checkPermissions(ctx, operations, vhosts); err != nil {
			return err
		}
	}
	return r.broker.CheckReach(ctx, operations)
}

func (r *run) checkPermissions(ctx context.Context, operations []broker.Operation, vhosts map[string]bool) error {
	user := r.live.Operator.Name
	var rows []topology.Table
	// A user from LDAP or OAuth has no entries to read.
	if err := r.broker.Get(ctx, []string{"users", user, "permissions"}, "", &rows); broker.IsNotFound(err) || errors.Is(err, broker.ErrUnaddressable) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the permissions of user %q: %w", user, err)
	}
	rights := map[string]topology.Table{}
	for _, row := range rows {
		rights[row.Text("vhost")] = row
	}
	for _, operation := range operations {
		if granted, ok := operation.Object.(*topology.Permission); ok && granted.User == user {
			rights[granted.VHost] = granted.Body()
		}
	}
	for vhost := range vhosts {
		if rights[vhost] == nil {
			r.broker.AwaitAccess(ctx, vhost)
			granted := topology.Table{}
			if err := r.broker.Get(ctx, []string{"permissions", vhost, user}, "", &granted); err != nil && !broker.IsNotFound(err) {
				return err
			}
			rights[vhost] = granted
		}
	}
	patterns := map[string]*regexp.Regexp{"": regexp.MustCompile("^$")}
	for _, operation := range operations {
		held := rights[operation.Object.Info().VHost]
		for right, name := range rightsNeeded(operation) {
			text := held.Text(right)
			if _, compiled := patterns[text]; !compiled {
				patterns[text], _ = regexp.Compile(text) // nil for the broker's own dialect, which it must judge itself
			}
			if held != nil && patterns[text] != nil && !patterns[text].MatchString(name) {
				return fmt.Errorf("user %q needs the %s permission on %s to %s", user, right, topology.Show(name), operation)
			}
		}
	}
	return nil
}

// rightsNeeded maps each permission that an operation needs to the name that it must cover.
func rightsNeeded(operation broker.Operation) map[string]string {
	switch ref := operation.Object.Ref(); {
	case ref.Kind == topology.KindBinding:
		return map[string]string{"read": ref.Name, "write": ref.Destination}
	case operation.Action == topology.Purge:
		return map[string]string{"read": ref.Name}
	case ref.Kind.Tag() == "":
		return map[string]string{"configure": ref.Name}
	}
	return nil
}
