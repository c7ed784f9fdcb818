package migrate

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sphere-rabbitmq/sprmq/reconcile/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Site is one vhost with its policies, which can set whatever an argument can.
type Site struct {
	State
	live     *broker.Snapshot
	vhost    string
	policies []rule
	caps     []rule // the operator policies
	// feeders maps a queue or an exchange to the queues whose dead letters reach it by no binding.
	feeders map[topology.Ref][]*topology.Queue
}

// rule is a policy. Its covers is nil where only the broker can read the pattern.
type rule struct {
	*topology.Policy
	covers func(topology.Object) bool
}

// Survey adds to live the policies of vhost, as they will be once those in wanted are applied.
// A queue counts as a feeder by its definition there too.
func Survey(ctx context.Context, client *broker.Client, live *broker.Snapshot, vhost string, wanted *topology.Topology) (*Site, error) {
	policies, err := client.Policies(ctx, vhost)
	if err != nil {
		return nil, err
	}
	site := &Site{State: Inspect(live.Topology), live: live, vhost: vhost, feeders: map[topology.Ref][]*topology.Queue{}}
	policies = slices.DeleteFunc(policies, func(policy topology.Object) bool { return wanted.Get(policy.Ref()) != nil })
	for _, object := range slices.Concat(policies, wanted.Objects()) {
		switch policy := object.(type) {
		case *topology.Policy:
			site.policies = site.withRule(site.policies, policy)
		case *topology.OperatorPolicy:
			site.caps = site.withRule(site.caps, &policy.Policy)
		}
	}
	for queue := range topology.All[*topology.Queue](site.Settled) {
		if queue.VHost == vhost {
			site.noteFeeder(queue, queue)
			if next := wanted.Queue(vhost, queue.Name); next != nil {
				site.noteFeeder(queue, next)
			}
		}
	}
	return site, nil
}

// noteFeeder files queue under where definition sends its dead letters. On the
// default exchange with no key they may go to any queue, which is filed as the name "".
func (s *Site) noteFeeder(queue, definition *topology.Queue) {
	exchange, set := s.text(definition, topology.ArgDeadLetterExchange)
	if !set {
		return
	}
	target := topology.ExchangeRef(s.vhost, exchange)
	if key, _ := s.text(definition, topology.ArgDeadLetterRoutingKey); exchange == "" {
		target = topology.QueueRef(s.vhost, key)
	}
	s.feeders[target] = append(s.feeders[target], queue)
}

func (s *Site) withRule(rules []rule, policy *topology.Policy) []rule {
	if policy.VHost != s.vhost || IsHelper(policy.Name) {
		return rules
	}
	covers, _ := policy.Matcher()
	return append(rules, rule{policy, covers})
}

// inForce gives the rule that covers object, and those that may do so in its place.
func inForce(rules []rule, object topology.Object) (candidates []rule) {
	// The broker skips a policy with a key that the queue's type does not take, before it compares priorities.
	if queue, ok := object.(*topology.Queue); ok {
		rules = slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return len(r.ForeignKeys(queue.Type)) > 0 })
	}
	highest := int64(math.MinInt64)
	for _, r := range rules {
		if r.covers != nil && r.covers(object) {
			highest = max(highest, r.Priority)
		}
	}
	for _, r := range rules {
		anyName := topology.Policy{Meta: r.Meta, ApplyTo: r.ApplyTo}
		ofItsKind, _ := anyName.Matcher()
		if r.Priority >= highest && ofItsKind(object) && (r.covers == nil || r.covers(object)) {
			candidates = append(candidates, r)
		}
	}
	return candidates
}

// values lists what sets an argument on object, the argument itself first.
func (s *Site) values(object topology.Object, argument string) (values []topology.Value) {
	values = append(values, object.Fields().Table("arguments")[argument])
	for _, r := range slices.Concat(inForce(s.policies, object), inForce(s.caps, object)) {
		values = append(values, r.Definition[strings.TrimPrefix(argument, "x-")])
	}
	return slices.DeleteFunc(values, func(value topology.Value) bool { return value == nil })
}

func (s *Site) text(object topology.Object, argument string) (text string, set bool) {
	for _, value := range s.values(object, argument) {
		if text, ok := value.(topology.Text); ok {
			return string(text), true
		}
	}
	return "", false
}

// least gives the lowest of the limits on queue, which is the one that holds.
func (s *Site) least(queue *topology.Queue, argument string) (limit int64, set bool) {
	limit = math.MaxInt64
	for _, value := range s.values(queue, argument) {
		if number, ok := value.(topology.Int); ok {
			limit, set = min(limit, int64(number)), true
		}
	}
	return limit, set
}

// Feeders are the queues that must rest while subject is absent, or the broker would drop their dead letters.
func (s *Site) Feeders(subject topology.Ref) (feeders []*topology.Queue) {
	seen := map[topology.Ref]bool{subject: true}
	for targets := []topology.Ref{subject}; len(targets) > 0; targets = targets[1:] {
		direct := s.feeders[targets[0]]
		if targets[0].Kind == topology.KindQueue {
			direct = slices.Concat(direct, s.feeders[topology.QueueRef(s.vhost, "")])
		}
		for _, feeder := range direct {
			if ref := feeder.Ref(); !seen[ref] {
				seen[ref], feeders, targets = true, append(feeders, feeder), append(targets, ref)
			}
		}
	}
	return feeders
}

// Obstacle says why from cannot become to, or is empty. A queue holds so many messages, of so many bytes.
func (s *Site) Obstacle(from, to topology.Object, messages int, bytes int64) string {
	ref := from.Ref()
	if ref.Name == "." || ref.Name == ".." {
		return "the management API cannot list the bindings of this name; declare it under another"
	}
	for _, feeder := range s.Feeders(ref) {
		if feeder.Exclusive {
			return fmt.Sprintf("%s dead-letters into it, and is exclusive to another connection, so those dead letters could be lost; stop that client first", feeder.Ref())
		}
	}
	if obstacle := s.policyObstacle(helpers{ref}); obstacle != "" {
		return obstacle
	}
	if exchange, ok := from.(*topology.Exchange); ok {
		return s.exchangeObstacle(exchange, to.(*topology.Exchange))
	}
	switch queue := from.(*topology.Queue); {
	case queue.Type == topology.Stream:
		return "a stream cannot be migrated: its offsets would change under its readers; declare a new one under another name, or change its retention by a policy"
	case queue.Exclusive:
		return "the queue is exclusive to another connection; stop that client first"
	}
	return s.overflow(to.(*topology.Queue), messages, bytes)
}

// overflow says why a backlog does not fit queue, or is empty.
func (s *Site) overflow(queue *topology.Queue, messages int, bytes int64) string {
	const remedy = "; let consumers work it off, or raise the limit"
	if limit, _ := s.least(queue, topology.ArgMaxLength); int64(messages) > limit {
		return fmt.Sprintf("its backlog of %s exceeds the new length limit of %d", topology.Count(messages, "message"), limit) + remedy
	}
	if limit, _ := s.least(queue, topology.ArgMaxLengthBytes); bytes > limit {
		return fmt.Sprintf("its backlog of %d bytes exceeds the new length limit of %d bytes", bytes, limit) + remedy
	}
	if limit, _ := s.least(queue, topology.ArgMessageTTL); limit == 0 && messages > 0 {
		return "its backlog would expire at once under a time to live of 0" + remedy
	}
	return ""
}

func (s *Site) exchangeObstacle(from, to *topology.Exchange) string {
	const delayed = "x-delayed-message"
	switch {
	case !s.live.Operator.Has("policymaker"):
		return fmt.Sprintf("replacing an exchange takes a temporary policy; give user %q the policymaker tag", s.live.Operator.Name)
	case from.Type == delayed || to.Type == delayed:
		return "an exchange of type " + delayed + " holds messages that nothing can move; declare a new one under another name"
	}
	for other := range topology.All[*topology.Exchange](s.Settled) {
		if alternate, _ := s.text(other, topology.ArgAlternateExchange); other.VHost == s.vhost && alternate == from.Name && other.Name != from.Name {
			return fmt.Sprintf("it is the alternate exchange of %s, whose unroutable messages would be lost while it is absent; declare a new one under another name, and point to that", other.Ref())
		}
	}
	return ""
}

// policyObstacle finds a policy that would drop messages from the helpers, and that no shield can outrank.
func (s *Site) policyObstacle(h helpers) string {
	const harmless = topology.Int(24 * time.Hour / time.Millisecond)
	for _, queueType := range []topology.QueueType{topology.Classic, topology.Quorum} {
		store := h.store(roleHold, queueType)
		rules := inForce(s.caps, store)
		if !s.live.Operator.Has("policymaker") {
			rules = append(rules, inForce(s.policies, store)...)
		}
		for _, r := range rules {
			for _, key := range []string{"message-ttl", "expires"} {
				if limit, ok := r.Definition[key].(topology.Int); ok && limit < harmless {
					return fmt.Sprintf("policy %s would apply its %s to the queues that hold the messages meanwhile; keep its pattern off %s*, or, unless it is an operator policy, give user %q the policymaker tag",
						topology.Show(r.Name), key, versionPrefix, s.live.Operator.Name)
				}
			}
		}
	}
	return ""
}

// outranking is a policy that wins over all others.
func (s *Site) outranking(name, pattern string, definition topology.Table) *topology.Policy {
	policy := &topology.Policy{Meta: topology.Meta{VHost: s.vhost}, Name: name, Pattern: pattern, Definition: definition}
	for _, r := range s.policies {
		policy.Priority = max(policy.Priority, r.Priority+1)
	}
	return policy
}

// shield gives the policy that keeps others off the helpers, where one is needed and allowed.
func (s *Site) shield(h helpers) []*topology.Policy {
	covered := func(helper topology.Object) bool { return len(inForce(s.policies, helper)) > 0 }
	samples := []topology.Object{h.store(roleHold, topology.Classic), h.store(roleInflow, topology.Quorum), h.fanout(roleReturn)}
	if !s.live.Operator.Has("policymaker") || !slices.ContainsFunc(samples, covered) {
		return nil
	}
	pattern := "^" + strings.ReplaceAll(h.prefix(), ".", `\.`)
	return []*topology.Policy{s.outranking(h.name(roleShield), pattern, topology.Table{"overflow": topology.Text("reject-publish")})}
}
