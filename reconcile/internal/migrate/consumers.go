package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/messages"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// comeBackWithin covers the usual delays before a client connects again: five seconds in the Java client, ten in others.
const comeBackWithin = 20 * time.Second

// AwaitConsumers fails unless each queue that jobs replaced has as many consumers as before. All share one wait.
func (s *Session) AwaitConsumers(ctx context.Context, jobs []*Job) error {
	wait := min(s.Patience, comeBackWithin)
	deadline := time.Now().Add(wait)
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job *Job) bool { return job.cancelled == 0 })
	var mutex sync.Mutex
	var faults []error
	err := each(ctx, jobs, func(job *Job, ctx context.Context) error {
		short, err := s.shortOfConsumers(ctx, job, deadline)
		if err != nil || short == 0 {
			return err
		}
		now, err := s.Client.Usage(ctx, job.Subject)
		mutex.Lock()
		defer mutex.Unlock()
		faults = append(faults, absentees(job, short, now.Consumers, wait))
		return err
	})
	if fault := worst(faults...); err == nil && fault != nil {
		return fmt.Errorf("%w; no message is lost, but nothing takes those that wait for them: restart those clients. "+
			"Most libraries come back by themselves under SPHERE_RABBITMQ_PAUSE_CLIENTS=true", fault)
	}
	return err
}

func (s *Session) shortOfConsumers(ctx context.Context, job *Job, deadline time.Time) (int, error) {
	for rest := messages.Lull / 4; ; rest = min(2*rest, 4*messages.Lull) {
		state, err := s.Look(job.Subject.Name)
		short := max(job.cancelled-state.Consumers, 0)
		if err != nil || short == 0 || time.Now().After(deadline) {
			return short, err
		}
		if err := sleep.For(ctx, rest); err != nil {
			return 0, err
		}
	}
}

// absentees marks and names the consumers of the plan that are not among those now.
func absentees(job *Job, short int, now []topology.Consumer, wait time.Duration) error {
	sameConnection := func(a, b topology.Consumer) bool { return a.Connection == b.Connection }
	sameClient := func(a, b topology.Consumer) bool { return a.User == b.User && a.Host == b.Host }
	before := job.Consumers
	for i := range before {
		before[i].Missing = true
	}
	for _, alike := range []func(a, b topology.Consumer) bool{sameConnection, sameClient} {
		for i := range before {
			back := slices.IndexFunc(now, func(other topology.Consumer) bool { return alike(before[i], other) })
			if before[i].Missing && back >= 0 {
				before[i].Missing, now = false, slices.Delete(now, back, back+1)
			}
		}
	}
	var names []string
	for _, consumer := range before {
		if consumer.Missing {
			names = append(names, consumer.String())
		}
	}
	text := fmt.Sprintf("%s did not come back to %s within %s", topology.Count(short, "consumer"), job.Subject, wait)
	if len(names) > 0 {
		text += ": " + strings.Join(names, ", ")
	}
	return errors.New(text)
}
