// Package rules says what the surroundings of a queue or an exchange mean for its migration.
// The planner and the migration itself both go by it. It does no I/O.
package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Site is one vhost with its policies, which can set whatever an argument can.
type Site struct {
	journal.State
	// Live holds the helpers too.
	Live     *topology.Topology
	Policies *effective.Policies

	vhost    string
	operator topology.Operator
	// feeders maps a queue or an exchange to the queues whose dead letters reach it by no binding.
	feeders map[topology.Ref][]*topology.Queue
}

// Survey looks at one vhost of live, under the policies as they will be once those in wanted are written.
// A queue counts as a feeder by its definition in wanted too.
func Survey(live *topology.Snapshot, vhost string, wanted *topology.Topology) *Site {
	policies := slices.DeleteFunc(slices.Clone(live.Policies.Objects()), func(policy topology.Object) bool {
		return wanted.Get(policy.Ref()) != nil || journal.IsHelper(policy.Ref().Name)
	})
	site := &Site{
		State: journal.Inspect(live.Topology), Live: live.Topology, vhost: vhost, operator: live.Operator,
		Policies: effective.NewPolicies(append(policies, wanted.Objects()...), effective.SeriesOf(live.Server.Version)),
		feeders:  map[topology.Ref][]*topology.Queue{},
	}
	for queue := range topology.All[*topology.Queue](site.Settled) {
		if queue.VHost == vhost {
			site.noteFeeder(queue, queue)
			if next := wanted.Queue(vhost, queue.Name); next != nil {
				site.noteFeeder(queue, next)
			}
		}
	}
	return site
}

// noteFeeder files queue under where definition sends its dead letters. On the
// default exchange with no key they may go to any queue, which is filed as the name "".
func (s *Site) noteFeeder(queue, definition *topology.Queue) {
	exchange, set := s.Text(definition, topology.ArgDeadLetterExchange)
	if !set {
		return
	}
	target := topology.ExchangeRef(s.vhost, exchange)
	if key, _ := s.Text(definition, topology.ArgDeadLetterRoutingKey); exchange == "" {
		target = topology.QueueRef(s.vhost, key)
	}
	s.feeders[target] = append(s.feeders[target], queue)
}

// Text gives a setting that holds in any of the cases that the broker may have chosen.
func (s *Site) Text(object topology.Object, argument string) (text string, set bool) {
	for _, one := range s.Policies.On(object).Cases() {
		if setting := one.Get(argument); setting.Value != nil {
			return setting.Text(), true
		}
	}
	return "", false
}

// Least is the strictest limit that may be in force.
func (s *Site) Least(queue *topology.Queue, argument string) (limit int64, set bool) {
	limit = s.Policies.On(queue).StrictestLimit(argument)
	return limit, limit != effective.Unlimited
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
	if obstacle := s.policyObstacle(journal.Helpers{Subject: ref}); obstacle != "" {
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
	return s.Overflow(to.(*topology.Queue), messages, bytes)
}

// Overflow says why a backlog does not fit queue, or is empty.
func (s *Site) Overflow(queue *topology.Queue, messages int, bytes int64) string {
	const remedy = "; let consumers work it off, or raise the limit"
	if limit, _ := s.Least(queue, topology.ArgMaxLength); int64(messages) > limit {
		return fmt.Sprintf("its backlog of %s exceeds the new length limit of %d", topology.Count(messages, "message"), limit) + remedy
	}
	if limit, _ := s.Least(queue, topology.ArgMaxLengthBytes); bytes > limit {
		return fmt.Sprintf("its backlog of %d bytes exceeds the new length limit of %d bytes", bytes, limit) + remedy
	}
	if limit, _ := s.Least(queue, topology.ArgMessageTTL); limit == 0 && messages > 0 {
		return "its backlog would expire at once under a time to live of 0" + remedy
	}
	return ""
}

func (s *Site) exchangeObstacle(from, to *topology.Exchange) string {
	const delayed = "x-delayed-message"
	switch {
	case !s.operator.Has("policymaker"):
		return fmt.Sprintf("replacing an exchange takes a temporary policy; give user %q the policymaker tag", s.operator.Name)
	case from.Type == delayed || to.Type == delayed:
		return "an exchange of type " + delayed + " holds messages that nothing can move; declare a new one under another name"
	}
	for other := range topology.All[*topology.Exchange](s.Settled) {
		if alternate, _ := s.Text(other, topology.ArgAlternateExchange); other.VHost == s.vhost && alternate == from.Name && other.Name != from.Name {
			return fmt.Sprintf("it is the alternate exchange of %s, whose unroutable messages would be lost while it is absent; declare a new one under another name, and point to that", other.Ref())
		}
	}
	return ""
}

// policyObstacle finds a policy that would drop messages from the helpers, and that no shield can outrank.
func (s *Site) policyObstacle(h journal.Helpers) string {
	const harmless = int64(24 * time.Hour / time.Millisecond)
	for _, queueType := range []topology.QueueType{topology.Classic, topology.Quorum} {
		inForce := s.Policies.On(h.Store(journal.Hold, queueType))
		if s.operator.Has("policymaker") { // the shield keeps the others off
			inForce = inForce.Only(func(policy *effective.Policy) bool { return policy.Operator })
		}
		for _, one := range inForce.Cases() {
			for _, key := range []string{"message-ttl", "expires"} {
				if one.Limit(key) < harmless {
					return fmt.Sprintf("policy %s would apply its %s to the queues that hold the messages meanwhile; keep its pattern off %s*, or, unless it is an operator policy, give user %q the policymaker tag",
						topology.Show(one.Get(key).Policy.Name), key, journal.Prefix, s.operator.Name)
				}
			}
		}
	}
	return ""
}

// Outranking is a policy that wins over all others.
func (s *Site) Outranking(name, pattern string, definition topology.Table) *topology.Policy {
	policy := &topology.Policy{Meta: topology.Meta{VHost: s.vhost}, Name: name, Pattern: pattern, Definition: definition}
	for _, r := range s.Policies.In(s.vhost) {
		policy.Priority = max(policy.Priority, r.Priority+1)
	}
	return policy
}

// Shield gives the policy that keeps others off the helpers, where one is needed and allowed.
func (s *Site) Shield(h journal.Helpers) []*topology.Policy {
	covered := func(helper topology.Object) bool {
		return slices.ContainsFunc(s.Policies.On(helper).Matches, func(match effective.Match) bool { return !match.Operator })
	}
	samples := []topology.Object{h.Store(journal.Hold, topology.Classic), h.Store(journal.Inflow, topology.Quorum), h.Fanout(journal.Return)}
	if !s.operator.Has("policymaker") || !slices.ContainsFunc(samples, covered) {
		return nil
	}
	pattern := "^" + strings.ReplaceAll(h.Prefix(), ".", `\.`)
	return []*topology.Policy{s.Outranking(h.Name(journal.Shield), pattern, topology.Table{"overflow": topology.Text("reject-publish")})}
}

// DeliveryLimit is how often queue lets a message be put back before it drops it.
func (s *Site) DeliveryLimit(queue *topology.Queue) (limit int64, limited bool) {
	limit = effective.Unlimited
	for _, one := range s.Policies.On(queue).Cases() {
		limit = min(limit, one.DeliveryLimit())
	}
	return limit, limit != effective.Unlimited
}
