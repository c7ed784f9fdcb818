package migrate

import (
	"context"
	"fmt"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Job is one queue or exchange to replace, or whose migration is to be finished.
type Job struct {
	Subject topology.Ref
	// To has another name where a queue is renamed. That queue must exist before Run.
	To      topology.Object
	Backlog int
	// Bind and Unbind change the bindings out of an exchange as its type changes: each may mean something else under the other type.
	Bind   []*topology.Binding
	Unbind []topology.Ref
	// Migration is the plan's word on the clients. Run keeps its Phase and Moved true.
	*topology.Migration

	// cancelled counts the consumers that the queue had when this run replaced it.
	cancelled int
}

// GoOnFrom carries over what an interrupted attempt at the same subject has done.
func (j *Job) GoOnFrom(earlier *Job) {
	j.Moved, j.cancelled = earlier.Moved, earlier.cancelled
	if j.cancelled > 0 {
		j.Consumers = earlier.Consumers
	}
}

func (j *Job) renames() bool { return j.To.Ref() != j.Subject }

// Run carries out jobs that Prepare has accepted. A *Refusal leaves its subject as it was; any other
// error may leave a migration for a later run to finish. afterSwaps is called as soon as the last queue
// has been replaced, before any paused client is let in again.
func (s *Session) Run(ctx context.Context, jobs []*Job, afterSwaps func(context.Context) error) error {
	wanted := &topology.Topology{}
	s.newNames = map[string]string{}
	var exchanges, queues []*Job
	for _, job := range jobs {
		wanted.Add(job.To)
		if job.Subject.Kind == topology.KindExchange {
			exchanges = append(exchanges, job)
		} else {
			queues = append(queues, job)
		}
		if job.renames() {
			s.newNames[job.Subject.Name] = job.To.Ref().Name
		}
	}
	for _, job := range exchanges { // one at a time, as each may be bound to the next
		site, err := s.survey(ctx, wanted, job)
		if err != nil {
			return err
		}
		if err := s.runGroups(ctx, site, []*group{s.exchangeGroup(site, job)}, nil); err != nil {
			return err
		}
	}
	if len(queues) == 0 {
		return nil
	}
	site, err := s.survey(ctx, wanted, queues...)
	if err != nil {
		return err
	}
	return s.runGroups(ctx, site, s.queueGroups(site, queues), afterSwaps)
}

// survey fails for a subject that somebody deleted since the plan was made.
func (s *Session) survey(ctx context.Context, wanted *topology.Topology, jobs ...*Job) (*rules.Site, error) {
	live, err := s.Client.Read(ctx, broker.Extent{VHosts: []string{s.VHost}, Policies: true})
	if err != nil {
		return nil, err
	}
	s.Client.DropLinks() // their channels count against the user's limit too
	site := rules.Survey(live, s.VHost, wanted)
	gone := func(job *Job) bool { return live.Get(job.To.Ref()) == nil || site.Settled.Get(job.Subject) == nil }
	if i := slices.IndexFunc(jobs, gone); i >= 0 {
		return nil, fmt.Errorf("%s has gone from the broker since the plan was made", jobs[i].Subject)
	}
	return site, nil
}
