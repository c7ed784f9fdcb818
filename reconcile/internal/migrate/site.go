package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Site is one vhost with its policies, which can set whatever an argument can.
type Site struct {
	State
	live     *broker.Snapshot
	vhost    string
	policies *effective.Policies
	// feeders maps a queue or an exchange to the queues whose dead letters reach it by no binding.
	feeders map[topology.Ref][]*topology.Queue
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
	policies = slices.DeleteFunc(slices.Concat(policies, wanted.Objects()), func(object topology.Object) bool { return IsHelper(object.Ref().Name) })
	site.policies = effective.NewPolicies(policies, effective.SeriesOf(live.Server.Version))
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

// text gives a setting that holds in any of the cases that the broker may have chosen.
func (s *Site) text(object topology.Object, argument string) (text string, set bool) {
	for _, one := range s.policies.On(object).Cases() {
		if setting := one.Get(argument); setting.Value != nil {
			return setting.Text(), true
		}
	}
	return "", false
}

func (s *Site) least(queue *topology.Queue, argument string) (limit int64, set bool) {
	limit = s.policies.On(queue).StrictestLimit(argument)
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
	const harmless = int64(24 * time.Hour / time.Millisecond)
	for _, queueType := range []topology.QueueType{topology.Classic, topology.Quorum} {
		inForce := s.policies.On(h.store(roleHold, queueType))
		if s.live.Operator.Has("policymaker") { // the shield keeps the others off
			inForce = inForce.Only(func(policy *effective.Policy) bool { return policy.Operator })
		}
		for _, one := range inForce.Cases() {
			for _, key := range []string{"message-ttl", "expires"} {
				if one.Limit(key) < harmless {
					return fmt.Sprintf("policy %s would apply its %s to the queues that hold the messages meanwhile; keep its pattern off %s*, or, unless it is an operator policy, give user %q the policymaker tag",
						topology.Show(one.Get(key).Policy.Name), key, versionPrefix, s.live.Operator.Name)
				}
			}
		}
	}
	return ""
}

// outranking is a policy that wins over all others.
func (s *Site) outranking(name, pattern string, definition topology.Table) *topology.Policy {
	policy := &topology.Policy{Meta: topology.Meta{VHost: s.vhost}, Name: name, Pattern: pattern, Definition: definition}
	for _, r := range s.policies.In(s.vhost) {
		policy.Priority = max(policy.Priority, r.Priority+1)
	}
	return policy
}

// shield gives the policy that keeps others off the helpers, where one is needed and allowed.
func (s *Site) shield(h helpers) []*topology.Policy {
	covered := func(helper topology.Object) bool {
		return slices.ContainsFunc(s.policies.On(helper).Matches, func(match effective.Match) bool { return !match.Operator })
	}
	samples := []topology.Object{h.store(roleHold, topology.Classic), h.store(roleInflow, topology.Quorum), h.fanout(roleReturn)}
	if !s.live.Operator.Has("policymaker") || !slices.ContainsFunc(samples, covered) {
		return nil
	}
	pattern := "^" + strings.ReplaceAll(h.prefix(), ".", `\.`)
	return []*topology.Policy{s.outranking(h.name(roleShield), pattern, topology.Table{"overflow": topology.Text("reject-publish")})}
}
