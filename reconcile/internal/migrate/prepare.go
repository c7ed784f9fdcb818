package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/messages"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Prepare brings back each subject that an interrupted run left absent, and has the
// broker judge this user's rights and each new definition. It changes nothing else.
func (s *Session) Prepare(ctx context.Context, site *rules.Site, jobs []*Job) error {
	s.Client.DropLinks()
	replaced, err := s.declareAbsent(ctx, site, jobs)
	if err != nil {
		return err
	}
	if err := each(ctx, jobs, func(job *Job, ctx context.Context) error { return s.subject(site, job).revive(ctx) }); err != nil {
		return err
	}
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job *Job) bool {
		return replaced[job.Subject] || !rules.Differ(site.Settled.Get(job.Subject), job.To)
	})
	tryRights := func(job *Job, ctx context.Context) error {
		return s.missingRight(job.Subject, s.subject(site, job).tryRights(ctx))
	}
	if err := each(ctx, jobs, tryRights); err != nil {
		return err
	}
	// Without room, the vhost is full of an earlier run's helpers, and that run has tried the definitions.
	room, err := s.roomForHelpers(ctx, site)
	if err != nil || room <= 0 {
		return err
	}
	return eachOf(ctx, distinct(jobs), room, func(job *Job, ctx context.Context) (err error) {
		if job.Subject.Kind == topology.KindQueue {
			err = s.gated(site, job).probe(ctx)
		} else {
			err = s.twinned(site, job).probe(ctx)
		}
		if reply, ok := errors.AsType[*amqp.Error](err); ok && reply.Code == amqp.PreconditionFailed {
			return &Refusal{job.Subject, "the broker refused a trial of the new definition: " + reply.Reason}
		}
		return s.missingRight(job.Subject, err)
	})
}

// declareAbsent gives each the new definition if the broker takes it, and returns those. A renamed queue stays away.
func (s *Session) declareAbsent(ctx context.Context, site *rules.Site, jobs []*Job) (replaced map[topology.Ref]bool, err error) {
	replaced = map[topology.Ref]bool{}
	for ref, unfinished := range site.Unfinished {
		if !unfinished.Absent || ref.VHost != s.VHost {
			continue
		}
		absent := s.subject(site, &Job{Subject: ref})
		if i := slices.IndexFunc(jobs, func(job *Job) bool { return job.Subject == ref }); i >= 0 {
			replaced[ref] = jobs[i].renames() || absent.create(ctx, jobs[i].To) == nil
		}
		if replaced[ref] {
			continue
		}
		if err := absent.create(ctx, unfinished.Subject); err != nil {
			return nil, err
		}
	}
	return replaced, nil
}

// revive declares anew each quorum queue of an unfinished migration that its broker forgot in a crash, with its bindings.
// The helpers have kept the originals of whatever it was sent.
func (s *subject) revive(ctx context.Context) error {
	unfinished := s.site.Unfinished[s.Subject]
	if unfinished == nil {
		return nil
	}
	for _, queue := range append(unfinished.Stores(), s.site.Live.Queue(s.VHost, s.job.To.Ref().Name)) {
		if queue == nil || queue.Type != topology.Quorum || !s.Client.NeverStarted(ctx, queue.Ref()) {
			continue
		}
		bindings, err := s.bindingsTo(ctx, queue.Ref())
		if err != nil {
			return err
		}
		if _, err := s.replace(ctx, queue, queue); err != nil {
			return err
		}
		if err := s.bind(ctx, topology.Create, bindings); err != nil {
			return err
		}
	}
	return nil
}

// distinct keeps one job for each definition.
func distinct(jobs []*Job) []*Job {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(jobs), func(job *Job) bool {
		definition := job.Subject.Kind.Name + job.To.Fields().String()
		again := seen[definition]
		seen[definition] = true
		return again
	})
}

// tryRights declares the subject as it is, and deletes a binding that does not exist from each of its sources.
// Neither changes anything, and the broker checks both as it will the real steps.
func (s *subject) tryRights(ctx context.Context) error {
	if err := s.create(ctx, s.current()); messages.ReplyCode(err) == amqp.AccessRefused {
		return err
	}
	if s.Operator.Has("administrator") { // the plan could read these rights
		return nil
	}
	bindings, err := s.Client.BindingsTo(ctx, s.Subject)
	if err != nil {
		return err
	}
	for i, binding := range bindings {
		bindings[i] = &topology.Binding{Meta: s.Meta(), Exchange: binding.Exchange, Destination: binding.Destination, ToExchange: binding.ToExchange, RoutingKey: s.Name(journal.Probe)}
	}
	return s.bind(ctx, topology.Delete, bindings)
}

// probe makes a queue like the new one. A gate stands meanwhile, by which a later run would find it.
func (g *gated) probe(ctx context.Context) error {
	trial := *g.wanted
	trial.Name = g.Name(journal.Probe)
	var marker []topology.Object
	if !g.parts.Has(g.gate()) {
		marker = append(marker, g.gate())
	}
	if err := g.create(ctx, marker...); err != nil {
		return err
	}
	verdict := cmp.Or(g.delete(ctx, &trial), g.create(ctx, &trial))
	return cmp.Or(verdict, g.delete(ctx, append([]topology.Object{&trial}, marker...)...))
}

func (t *twinned) probe(ctx context.Context) error {
	if t.parts.Has(t.twin()) {
		return nil
	}
	if err := t.create(ctx, t.twin()); err != nil {
		return err
	}
	return t.delete(ctx, t.twin())
}
