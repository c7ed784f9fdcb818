package broker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Observer reads a broker for one run: the objects first, and then only the facts that a plan asks for. It writes nothing.
type Observer struct {
	Client *Client
	Extent Extent
	// WaitsFor says in which vhosts to wait until no other run holds the lock. Nil is none.
	WaitsFor func(vhost string) bool

	// since is the moment that every figure must be newer than. A run waits for the statistics once, for all of them.
	since time.Time
}

// Observe reads the objects.
func (o *Observer) Observe(ctx context.Context) (*plan.Observed, error) {
	if o.since.IsZero() {
		o.since = time.Now()
	}
	for waited := false; ; waited = true {
		observed, err := o.Look(ctx)
		if err != nil || o.WaitsFor == nil {
			return observed, err
		}
		// The lists are not read at one instant, so helpers without a lock may be those of a run that ended in between.
		busy := slices.DeleteFunc(slices.Clone(observed.Migrations.Busy), func(vhost string) bool {
			return !o.WaitsFor(vhost) || waited && observed.Queue(vhost, names.MigrationLock) == nil
		})
		if len(busy) == 0 {
			return observed, nil
		}
		for _, vhost := range busy {
			if err := o.Client.AwaitUnlocked(ctx, vhost); err != nil {
				return nil, err
			}
		}
	}
}

// Look is Observe that waits for no lock.
func (o *Observer) Look(ctx context.Context) (*plan.Observed, error) {
	snapshot, err := o.Client.Read(ctx, o.Extent)
	if err != nil {
		return nil, err
	}
	observed := plan.Observe(snapshot)
	observed.Login = topology.Secret(o.Client.endpoint.Password)
	if snapshot.Partial && len(observed.Migrations.Unfinished) > 0 { // only the lists show all its helpers
		o.widen()
		return o.Look(ctx)
	}
	if later := observed.Migrations.Later; len(later) > 0 {
		return nil, fmt.Errorf("%s in vhost %s belongs to a migration by a later release of sprmq; finish it with that release", later[0], topology.Show(later[0].VHost))
	}
	return observed, nil
}

func (o *Observer) widen() { o.Extent.Only, o.Extent.Policies = nil, true }

// Rewatch is for after a write: the run's own policies and migrations add to a quorum queue's log too.
func (o *Observer) Rewatch() { o.Client.marks.Clear() }

// round is one attempt to answer questions.
type round struct {
	*Observer
	observed  *plan.Observed
	questions plan.Questions
	// age is how long ago since was when the round began.
	age time.Duration
	// answered is set once any question has its answer.
	answered atomic.Bool

	mutex sync.Mutex
	// longestLag is that of the questions which must wait.
	longestLag time.Duration
}

// outlasted reports whether figures with such a lag are newer than since. If so the caller answers, and if not the run will wait.
func (r *round) outlasted(lag time.Duration) bool {
	if r.age >= lag {
		r.answered.Store(true)
		return true
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.longestLag = max(r.longestLag, lag)
	return false
}

// Answer adds facts to observed, and returns it. Where only newer statistics
// can answer, it waits for them and returns a new observation: the broker may have changed meanwhile.
func (o *Observer) Answer(ctx context.Context, observed *plan.Observed, questions plan.Questions) (*plan.Observed, error) {
	if questions[plan.AskEverything] != nil {
		o.widen()
		return o.Observe(ctx)
	}
	r := &round{Observer: o, observed: observed, questions: questions, age: time.Since(o.since)}
	var answering errgroup.Group
	answering.Go(func() error { return r.answerLoads(ctx) })
	answering.Go(func() error { return r.answerPublished(ctx) })
	if questions[plan.AskSettled] != nil && r.outlasted(TickLag) {
		observed.Settled.Set(topology.Ref{}, struct{}{})
	}
	for topic, answer := range atOnce {
		if about := questions[topic]; len(about) > 0 {
			r.answered.Store(true)
			answering.Go(func() error { return answer(o.Client, ctx, observed, about) })
		}
	}
	if err := answering.Wait(); err != nil || r.answered.Load() {
		return observed, err
	}
	wait := time.Until(o.since.Add(r.longestLag))
	o.Client.options.Logger.Info("waiting for fresh statistics", "for", wait.Round(100*time.Millisecond))
	if err := sleep.For(ctx, wait); err != nil {
		return nil, err
	}
	return o.Observe(ctx)
}
