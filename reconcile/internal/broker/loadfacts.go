package broker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Why a figure is unknown, and how to make it readable.
const (
	whyStream       = "a stream keeps what has been read, and gives no count that proves it empty"
	whyNoAnswer     = "the queue does not answer; bring its node back"
	whyNoConsumers  = "the broker has no statistics for it; let sprmq reach the AMQP port, with a cluster_name that is the same on every node, or turn the metrics collector on"
	whyNoStatistics = "the broker has no statistics for it; turn the metrics collector on"
	whyBehind       = "the broker's statistics are behind; try again in a moment"
)

// answerLoads leaves unanswered what needs newer statistics.
func (r *round) answerLoads(ctx context.Context) error {
	queues := map[topology.Ref]*topology.Queue{}
	for _, topic := range []plan.Topic{plan.AskGlance, plan.AskBacklog, plan.AskBytes, plan.AskConsumers, plan.AskUntouched} {
		for _, ref := range r.questions[topic] {
			queues[ref] = r.observed.Queue(ref.VHost, ref.Name)
		}
	}
	const glancedAtMost = 500
	decides := len(r.questions[plan.AskBacklog])+len(r.questions[plan.AskConsumers])+len(r.questions[plan.AskUntouched]) > 0
	needs := measuring{ask: decides || len(queues) <= glancedAtMost, sizes: len(r.questions[plan.AskBytes]) > 0}
	measured, err := r.Client.measure(ctx, slices.Collect(maps.Values(queues)), needs)
	if err != nil {
		return err
	}
	byRef := make(map[topology.Ref]*figures, len(measured))
	for _, f := range measured {
		byRef[f.queue.Ref()] = f
		r.observed.Glance.Set(f.queue.Ref(), plan.Glance{Load: f.load(), InUse: f.inUseNow()})
	}
	if len(r.questions[plan.AskGlance]) > 0 {
		r.answered.Store(true)
	}
	if err := r.answerUntouched(ctx, byRef); err != nil {
		return err
	}
	answerEach(r, plan.AskBacklog, &r.observed.Backlog, byRef, r.backlog)
	answerEach(r, plan.AskBytes, &r.observed.Bytes, byRef, r.bytes)
	answerEach(r, plan.AskConsumers, &r.observed.Consumers, byRef, r.consumers)
	return nil
}

// answerEach records the facts that are final: current ones, or any once the statistics have settled.
func answerEach[T any](r *round, topic plan.Topic, answers *plan.Answers[T], byRef map[topology.Ref]*figures, judge func(*figures) (fact plan.Fact[T], current bool)) {
	for _, ref := range r.questions[topic] {
		if fact, current := judge(byRef[ref]); current || r.settled {
			answers.Put(ref, fact)
			r.answered.Store(true)
		}
	}
}

func (*round) backlog(f *figures) (fact plan.Fact[int64], current bool) {
	switch {
	case f.queue.Type == topology.Stream:
		return plan.Fact[int64]{Unknown: whyStream}, true
	case f.total == nil:
		return plan.Fact[int64]{Unknown: whyNoAnswer}, true
	}
	return plan.Fact[int64]{Value: int64(f.load().Messages)}, f.queue.Type == topology.Classic
}

func (*round) consumers(f *figures) (fact plan.Fact[int], current bool) {
	load := f.load()
	switch {
	case f.queue.Down:
		return plan.Fact[int]{Unknown: whyNoAnswer}, true
	case load.ConsumersUnknown:
		fact.Unknown = whyNoConsumers
	}
	fact.Value = load.Consumers
	// A stream tells AMQP nothing of its readers.
	if f.queue.Type == topology.Stream && f.statistics.Consumers != nil {
		fact.Value = max(fact.Value, *f.statistics.Consumers)
	}
	return fact, f.asked
}

// bytes come from the statistics alone. The count beside them shows how far behind they are.
func (*round) bytes(f *figures) (fact plan.Fact[int64], current bool) {
	row, held := f.statistics, int64(f.load().Messages)
	switch {
	case row.Bytes == nil || row.Messages == nil:
		return plan.Fact[int64]{Unknown: whyNoStatistics}, false
	case *row.Messages >= held:
		return plan.Fact[int64]{Value: *row.Bytes}, *row.Messages == held && f.queue.Type == topology.Classic
	case 2**row.Messages < held:
		return plan.Fact[int64]{Unknown: whyBehind}, false
	}
	return plan.Fact[int64]{Value: (*row.Bytes / *row.Messages + 1) * held}, false
}

// answerUntouched watches the log of each quorum queue that AMQP cannot ask. To start watching is to start the wait again.
func (r *round) answerUntouched(ctx context.Context, byRef map[topology.Ref]*figures) error {
	var mutex sync.Mutex
	began := false
	err := inParallel(ctx, r.questions[plan.AskUntouched], httpRequests, func(ctx context.Context, ref topology.Ref) error {
		fact, final := plan.Fact[bool]{Value: true}, true
		if f := byRef[ref]; f.queue.Down {
			fact = plan.Fact[bool]{Unknown: whyNoAnswer}
		} else if !f.asked {
			fact, final = r.watch(ctx, f.queue, func() {
				mutex.Lock()
				defer mutex.Unlock()
				began = true
			})
		}
		if final {
			mutex.Lock()
			defer mutex.Unlock()
			r.observed.Untouched.Put(ref, fact)
			r.answered.Store(true)
		}
		return nil
	})
	if began {
		r.since = time.Now()
	}
	return err
}

func (r *round) watch(ctx context.Context, queue *topology.Queue, begin func()) (fact plan.Fact[bool], final bool) {
	mark, watched := r.Client.marks.Load(queue.Ref())
	if watched && !r.settled {
		return fact, false
	}
	length, known := r.Client.logLength(ctx, queue)
	switch {
	case !known:
		return plan.Fact[bool]{Unknown: "it has no leader, or the management API does not show its log; let sprmq reach the AMQP port"}, true
	case watched:
		return plan.Fact[bool]{Value: length == mark}, true
	}
	r.Client.marks.Store(queue.Ref(), length)
	begin()
	return fact, false
}
