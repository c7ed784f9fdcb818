package topology

import (
	"slices"
	"strings"
)

// Setting is the value that an argument has in effect.
type Setting struct {
	// Value is nil where nothing sets it.
	Value Value
	// Policy is the one that the value comes from, or nil for the object's own argument.
	Policy *Policy
}

// Text returns the value if it is a text, else "".
func (s Setting) Text() string {
	text, _ := s.Value.(Text)
	return string(text)
}

// PolicyKey is what a policy calls an argument.
func PolicyKey(argument string) string { return strings.TrimPrefix(argument, "x-") }

var (
	classicKeys = []string{"ha-mode", "queue-mode", "queue-master-locator"}
	quorumKeys  = []string{"delivery-limit", "dead-letter-strategy", "max-in-memory-length", "max-in-memory-bytes", "target-group-size"}
	streamKeys  = []string{"max-age", "initial-cluster-size", "stream-max-segment-size-bytes"}
	foreignKeys = map[QueueType][]string{
		Classic: slices.Concat(quorumKeys, streamKeys),
		Quorum:  slices.Concat(classicKeys, streamKeys),
		Stream: slices.Concat(classicKeys, quorumKeys,
			[]string{"dead-letter-exchange", "dead-letter-routing-key", "expires", "max-length", "message-ttl", "overflow"}),
	}
)

// ForeignKeys lists the policy's keys that a type of queue does not take. With
// any of them, the broker passes over the whole policy for such a queue.
func (p *Policy) ForeignKeys(queueType QueueType) []string {
	return slices.DeleteFunc(slices.Clone(foreignKeys[queueType]), func(key string) bool { return p.Definition[key] == nil })
}

// policies remembers the policy and the operator policy in force on each object.
type policies struct {
	// finders holds both finders for each type of queue, and under "" for exchanges.
	finders map[QueueType][2]func(Object) *Policy
	inForce map[Object][2]*Policy
	// unreadable holds, by vhost, the policies whose pattern only the broker can match.
	unreadable map[string][]*Policy
}

func newPolicies(t *Topology) *policies {
	p := &policies{map[QueueType][2]func(Object) *Policy{}, map[Object][2]*Policy{}, map[string][]*Policy{}}
	var users, operators []*Policy
	for _, object := range t.objects {
		switch policy := object.(type) {
		case *Policy:
			users = append(users, policy)
		case *OperatorPolicy:
			operators = append(operators, &policy.Policy)
		}
	}
	for _, policy := range slices.Concat(users, operators) {
		if _, err := policy.Matcher(); err != nil {
			p.unreadable[policy.VHost] = append(p.unreadable[policy.VHost], policy)
		}
	}
	if len(users)+len(operators) > 0 {
		for _, queueType := range []QueueType{"", Classic, Quorum, Stream} {
			p.finders[queueType] = [2]func(Object) *Policy{finderFor(queueType, users), finderFor(queueType, operators)}
		}
	}
	return p
}

func finderFor(queueType QueueType, policies []*Policy) func(Object) *Policy {
	var applicable Topology
	for _, policy := range policies {
		if len(policy.ForeignKeys(queueType)) == 0 {
			applicable.Add(policy)
		}
	}
	return applicable.PolicyFinder()
}

// Policies returns the policy and the operator policy in force on a queue or an exchange. Either may be nil.
func (r *Router) Policies(object Object) (policy, operatorPolicy *Policy) {
	var queueType QueueType
	if queue, ok := object.(*Queue); ok {
		queueType = queue.Type
	}
	find, some := r.policies.finders[queueType]
	found, known := r.policies.inForce[object]
	if some && !known {
		found = [2]*Policy{find[0](object), find[1](object)}
		r.policies.inForce[object] = found
	}
	return found[0], found[1]
}

// Doubt returns a policy that may set argument on object, though Setting
// passes over it: its pattern needs the broker's own dialect, such as a look-ahead.
func (r *Router) Doubt(object Object, argument string) *Policy {
	for _, policy := range r.policies.unreadable[object.Info().VHost] {
		if policy.Definition[PolicyKey(argument)] != nil {
			return policy
		}
	}
	return nil
}

// Setting gives an argument of a queue or an exchange with its policies taken
// into account. Of two numbers the lower counts. Of two texts the argument
// does, except that a quorum queue takes its overflow from the policy.
func (r *Router) Setting(object Object, argument string) Setting {
	var own Setting
	policyFirst := false
	switch o := object.(type) {
	case *Exchange:
		own.Value = o.Arguments[argument]
	case *Queue:
		own.Value, policyFirst = o.Arguments[argument], o.Type == Quorum && argument == ArgOverflow
	}
	from := func(policy *Policy) Setting {
		if policy == nil {
			return Setting{}
		}
		return Setting{policy.Definition[PolicyKey(argument)], policy}
	}
	policy, operatorPolicy := r.Policies(object)
	byPolicy := from(operatorPolicy).over(from(policy))
	if policyFirst {
		return byPolicy.over(own)
	}
	return own.over(byPolicy)
}

// over prefers s, unless it is unset or other is a lower limit. A negative number is no limit.
func (s Setting) over(other Setting) Setting {
	mine, numeric := s.Value.(Int)
	theirs, alike := other.Value.(Int)
	if s.Value == nil || numeric && alike && theirs >= 0 && (theirs < mine || mine < 0) {
		return other
	}
	return s
}
