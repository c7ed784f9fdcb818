package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

type matcher struct {
	*topology.Policy
	covers func(topology.Object) bool
}

// policyUse is how a policy fares on the declared objects that it is in force on.
type policyUse struct {
	objects int
	// overridden lists, by key, the objects whose own argument wins.
	overridden map[string][]topology.Object
}

// queuePolicy finds a queue that is left without a policy because of a key that its type does not take.
func (l *linter) queuePolicy(queue *topology.Queue) {
	if l.policyInForce(queue, queue.Arguments) != nil || queue.Type == topology.Stream || queue.Origin != nil && queue.Origin.Block != topology.BlockPartitions {
		return
	}
	for _, policy := range l.vhosts[queue.VHost].policies {
		foreign := policy.ForeignKeys(queue.Type)
		if len(foreign) == 0 || slices.Contains(policy.Silence, codeInapplicablePolicy) || !policy.covers(queue) {
			continue
		}
		for key := range policy.Definition {
			if !slices.Contains(foreign, key) && !strings.HasPrefix(key, "ha-") {
				l.warn(queue, codeInapplicablePolicy, policy.At("definition."+foreign[0]),
					fmt.Sprintf("a %s queue does not take %s, so nothing of %s applies to %s", queue.Type, foreign[0], policy.Ref(), queue.Ref()),
					"give each type of queue a policy of its own, with applyTo")
			}
		}
	}
}

// policyInForce returns the policy on object, and notes where the two disagree.
func (l *linter) policyInForce(object topology.Object, arguments topology.Table) *topology.Policy {
	policy, _ := l.router.Policies(object)
	if policy == nil {
		return nil
	}
	l.tie(object, policy)
	use := l.policyUses[policy]
	if use == nil {
		use = &policyUse{overridden: map[string][]topology.Object{}}
		l.policyUses[policy] = use
	}
	// A block means its generated objects to differ from the rest.
	origin := object.Info().Origin
	declared := origin == nil || origin.Block == topology.BlockPartitions
	if declared {
		use.objects++
	}
	for name, own := range arguments {
		key := topology.PolicyKey(name)
		if offered := policy.Definition[key]; offered == nil || topology.KnownArguments[name] == nil || topology.Equal(offered, own) {
			continue
		}
		switch setting := l.router.Setting(object, name); {
		case setting.Policy == policy:
			l.warnAbout(object, name, codeOverriddenArgument,
				fmt.Sprintf("%s asks for %s: %s, but %s makes it %s", object.Ref(), name, own, policy.Ref(), setting.Value), "narrow the policy's pattern, or make both alike")
		case declared && !slices.Contains(object.Info().Silence, codeOverriddenPolicy):
			use.overridden[key] = append(use.overridden[key], object)
		}
	}
	return policy
}

func (l *linter) tie(object topology.Object, winner *topology.Policy) {
	var queueType topology.QueueType
	if queue, ok := object.(*topology.Queue); ok {
		queueType = queue.Type
	}
	for _, rival := range l.vhosts[winner.VHost].policies {
		if rival.Policy == winner || rival.Priority != winner.Priority || !rival.covers(object) || len(rival.ForeignKeys(queueType)) > 0 || topology.Equal(rival.Definition, winner.Definition) {
			continue
		}
		if !slices.Contains(slices.Concat(winner.Silence, rival.Silence), codeAmbiguousPolicy) {
			l.warn(object, codeAmbiguousPolicy, rival.At("priority", "name"),
				fmt.Sprintf("%s and %s match %s with the same priority, and the broker applies only one of them", winner.Ref(), rival.Ref(), object.Ref()),
				"give one a higher priority, with the keys of both")
		}
	}
}

// policyUse takes both the entry and its Policy, which differ for an operator policy.
func (l *linter) policyUse(entry topology.Object, policy *topology.Policy) {
	use := l.policyUses[policy]
	if use == nil {
		l.idlePolicy(entry, policy)
		return
	}
	for key, objects := range use.overridden {
		// A limit that some queues tighten still does its job on the others.
		if _, limit := policy.Definition[key].(topology.Int); limit && len(objects) < use.objects {
			continue
		}
		for _, object := range objects {
			if !slices.Contains(policy.Silence, codeOverriddenPolicy) {
				l.warn(object, codeOverriddenPolicy, policy.At("definition."+key),
					fmt.Sprintf("%s of %s has no effect on %s, whose own argument wins", key, policy.Ref(), object.Ref()), "remove the argument, or narrow the policy's pattern")
			}
		}
	}
}

// idlePolicy looks at a policy that may be in force on nothing.
func (l *linter) idlePolicy(entry topology.Object, policy *topology.Policy) {
	covers, err := policy.Matcher()
	// Server-named queues and built-in exchanges are in no file.
	if err != nil || l.othersDeclare(policy.VHost) || strings.Contains(policy.Pattern, "amq") {
		return
	}
	var winner *topology.Policy
	var example topology.Object
	for _, object := range l.vhosts[policy.VHost].ends {
		if !covers(object) {
			continue
		}
		inForce, byOperator := l.router.Policies(object)
		if entry != topology.Object(policy) {
			inForce = byOperator
		}
		if inForce == nil || inForce.Priority <= policy.Priority {
			return
		}
		if winner == nil {
			winner, example = inForce, object
		}
	}
	if winner == nil {
		l.warn(entry, codeUnusedPolicy, policy.At("pattern"), fmt.Sprintf("%s matches nothing in this vhost", entry.Ref()), "check its pattern and applyTo, or remove it")
		return
	}
	l.warn(entry, codeShadowedPolicy, policy.At("priority", "name"),
		fmt.Sprintf("%s is never in force: on all that it matches a higher priority wins, such as that of %s on %s", entry.Ref(), topology.Show(winner.Name), example.Ref()),
		"policies are not merged: copy its keys into the other, or raise its priority")
}
