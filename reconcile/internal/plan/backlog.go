package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// A policy with a lower message-ttl needs no guard: the broker fixes a message's time to live when it arrives.

// dropsBacklog finds the queues whose waiting messages a step on a policy would drop.
func dropsBacklog(v *view, change *topology.Change) []string {
	return v.eachShift(change, func(s shift) string {
		if s.object.Kind != topology.KindQueue {
			return ""
		}
		return cmp.Or(v.overLength(s), v.overBytes(s), v.shorterRetention(s), v.fewerDeliveries(s), v.dropsHeldDeadLetters(s))
	})
}

// loweredTo gives the lowest limit at which the queue now drops its oldest messages, if that is lower than it was.
func loweredTo(s shift, key string) (limit int64, lowered bool) {
	dropsAt := func(inForce effective.InForce) int64 {
		if inForce.RejectsWhenFull() {
			return effective.Unlimited
		}
		return inForce.Limit(key)
	}
	// A classic queue takes up a limit before its overflow, whenever its policy changes or its node starts.
	// So it is cut to a lower limit even if it is to reject new messages from then on.
	isClassic := s.after.Object().(*topology.Queue).Type == topology.Classic
	lowered = s.worsens(func(before, after effective.InForce) bool {
		return dropsAt(after) < dropsAt(before) || isClassic && after.Limit(key) < before.Limit(key)
	})
	return s.after.StrictestLimit(key), lowered
}

func (v *view) overLength(s shift) string {
	limit, lowered := loweredTo(s, topology.ArgMaxLength)
	if !lowered {
		return ""
	}
	return v.ifBacklogAbove(limit, s.object, fmt.Sprintf("would drop all but %d; let consumers work them off, or raise max-length", limit))
}

func (v *view) overBytes(s shift) string {
	limit, lowered := loweredTo(s, topology.ArgMaxLengthBytes)
	if !lowered {
		return ""
	}
	if backlog := v.backlog(s.object); backlog.Unknown != "" {
		return cannotTell("how many bytes %s holds", s.object, backlog.Unknown)
	} else if backlog.Value == 0 {
		return ""
	}
	switch bytes := v.total(AskBytes, v.observed.Bytes, s.object); {
	case bytes.Unknown != "":
		return cannotTell("how many bytes %s holds", s.object, bytes.Unknown)
	case bytes.Value > limit:
		return fmt.Sprintf("%s holds %d bytes, and would drop all but %d; let consumers work them off, or raise max-length-bytes", s.object, bytes.Value, limit)
	}
	return ""
}

func (v *view) shorterRetention(s shift) string {
	if !lowers(s, topology.ArgMaxAge) {
		return ""
	}
	return fmt.Sprintf("%s is a stream, and a lower max-age discards its oldest messages", s.object)
}

func (v *view) fewerDeliveries(s shift) string {
	limit := int64(effective.Unlimited)
	dropsSooner := s.worsens(func(before, after effective.InForce) bool {
		limit = min(limit, after.DeliveryLimit())
		return after.DeliveryLimit() < before.DeliveryLimit() && after.Get(topology.ArgDeadLetterExchange).Value == nil
	})
	if !dropsSooner {
		return ""
	}
	return v.ifBacklogAbove(0, s.object, fmt.Sprintf("with no dead-letter exchange it would drop each that has been put back more than %d times; give it one", limit))
}

// dropsHeldDeadLetters is for a queue that stops dead-lettering at least once: it discards those that their target has not yet confirmed.
func (v *view) dropsHeldDeadLetters(s shift) string {
	if !s.worsens(func(before, after effective.InForce) bool {
		return before.KeepsDeadLetters() && !after.KeepsDeadLetters()
	}) {
		return ""
	}
	return v.ifBacklogAbove(0, s.object, "would drop the dead letters among them that are still on their way; keep dead-letter-strategy: at-least-once and overflow: reject-publish")
}

// expiresWithBacklog is for a lower expires: the broker deletes an unused queue whatever it holds.
func expiresWithBacklog(v *view, change *topology.Change) []string {
	return v.eachShift(change, func(s shift) string {
		if s.object.Kind != topology.KindQueue || !lowers(s, topology.ArgExpires) {
			return ""
		}
		harm := fmt.Sprintf("would be deleted with them once it has been unused for %d ms; let consumers work them off, or keep expires off it", s.after.StrictestLimit(topology.ArgExpires))
		return v.ifBacklogAbove(0, s.object, harm)
	})
}

// backlogExpires is for a migration, after which the backlog arrives anew. A time to live is
// what the file asks for, unless it is so short that no consumer could be back before it ends.
func backlogExpires(v *view, change *topology.Change) []string {
	const timeToComeBack = int64(time.Minute / time.Millisecond)
	return v.eachShift(change, func(s shift) string {
		tooShort := s.worsens(func(before, after effective.InForce) bool {
			ttl := after.Limit(topology.ArgMessageTTL)
			return ttl < min(before.Limit(topology.ArgMessageTTL), timeToComeBack)
		})
		if !tooShort || v.after().catchesDeadLetters(change.To.(*topology.Queue)) {
			return ""
		}
		harm := fmt.Sprintf("would drop them %d ms after they have moved; let consumers work them off, or give it a dead-letter exchange that routes them to a queue", s.after.StrictestLimit(topology.ArgMessageTTL))
		return v.ifBacklogAbove(0, s.object, harm)
	})
}

func lowers(s shift, key string) bool {
	return s.worsens(func(before, after effective.InForce) bool { return after.Limit(key) < before.Limit(key) })
}

// ifBacklogAbove gives harm as a reason, unless the queue is known to hold no more than limit.
func (v *view) ifBacklogAbove(limit int64, queue topology.Ref, harm string) string {
	switch backlog := v.backlog(queue); {
	case backlog.Unknown != "":
		return cannotTell("how many messages %s holds", queue, backlog.Unknown)
	case backlog.Value > limit:
		return fmt.Sprintf("%s holds %s, and %s", queue, topology.Count(int(backlog.Value), "message"), harm)
	}
	return ""
}
