package effective

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Unlimited stands for a limit that is not set.
const Unlimited = math.MaxInt64

// DefaultDeliveryLimit is that of a quorum queue from RabbitMQ 4 on.
const DefaultDeliveryLimit = 20

// Governing lists the policies that may be in force, and that have a key which the object heeds.
func (f InForce) Governing() (policies []*Policy) {
	candidates := []*Policy{f.Policy, f.Operator}
	for _, rival := range f.Rivals {
		candidates = append(candidates, rival.Policy)
	}
	heeded := func(name string) bool { return slices.Contains(find(name).On, f.object.Ref().Kind) }
	return slices.DeleteFunc(candidates, func(policy *Policy) bool {
		return policy == nil || !slices.ContainsFunc(slices.Collect(maps.Keys(policy.Definition)), heeded)
	})
}

// Limit gives a length, a size or a time, or Unlimited. A stream's max-age is in seconds.
func (f InForce) Limit(name string) int64 {
	value := f.Get(name).Value
	if seconds, isAge := ageSeconds(value); isAge {
		return seconds
	}
	if limit, set := value.(topology.Int); set {
		return int64(limit)
	}
	return Unlimited
}

// StrictestLimit is the lowest Limit of all Cases.
func (f InForce) StrictestLimit(name string) int64 {
	limit := int64(Unlimited)
	for _, one := range f.Cases() {
		limit = min(limit, one.Limit(name))
	}
	return limit
}

// DeliveryLimit is how often the queue lets a message be put back before it gives up on it, or Unlimited.
func (f InForce) DeliveryLimit() int64 {
	const asGoodAsNone = 1_000_000
	if queueTypeOf(f.object) != quorum {
		return Unlimited
	}
	limit := f.Limit(topology.ArgDeliveryLimit)
	switch {
	case limit == Unlimited && f.series != V3:
		return DefaultDeliveryLimit
	case limit >= asGoodAsNone, limit < 0 && f.series != V3:
		return Unlimited
	}
	return limit
}

// RejectsWhenFull reports whether the queue refuses new messages at its limit, and so keeps those that it has.
func (f InForce) RejectsWhenFull() bool {
	overflow := f.Get(topology.ArgOverflow).Text()
	if queueTypeOf(f.object) == classic {
		return strings.HasPrefix(overflow, "reject-publish")
	}
	return overflow == "reject-publish" // a quorum queue takes reject-publish-dlx for drop-head
}

// KeepsDeadLetters reports whether the queue holds each dead letter until its target has confirmed it.
func (f InForce) KeepsDeadLetters() bool {
	atLeastOnce := f.Get(topology.ArgDeadLetterStrategy).Text() == "at-least-once"
	return atLeastOnce && f.RejectsWhenFull() && f.Get(topology.ArgDeadLetterExchange).Value != nil
}

// Federated reports whether the object may have a link to an upstream.
func (f InForce) Federated() bool {
	if exchange, ok := f.object.(*topology.Exchange); ok && exchange.Internal {
		return false
	}
	return slices.ContainsFunc(f.Cases(), func(one InForce) bool {
		return slices.ContainsFunc(FederationKeys, func(key string) bool { return one.Get(key).Value != nil })
	})
}
