package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/lint"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// run is one verb at work on one broker.
type run struct {
	*target
	broker *broker.Client
	log    *slog.Logger
	live   *broker.Snapshot
	// migrations is what the helpers in live say.
	migrations migrate.State
	plan       *BrokerPlan
	// confirmed holds, by topology.Ref, the Action that the broker last confirmed.
	confirmed sync.Map
}

// verb is a stretch of the one way through: load, read, plan, write.
type verb struct {
	// plan reads the broker and decides.
	plan func(*run, context.Context) (*topology.Plan, error)
	// write is nil for a verb that only looks.
	write func(*run, context.Context) error
	// destructive verbs need AllowDestructive and approval.
	destructive string
}

// do plans for every broker before it changes any.
func (v verb) do(ctx context.Context, options Options) (*Result, error) {
	result := &Result{}
	checks := []check{lint.Check}
	if v.destructive != "" { // a topology that lint faults must still be removable
		checks, options.Strict = nil, false
	}
	targets, err := load(options, result, checks...)
	if err != nil {
		return result, err
	}
	writes := v.write != nil && !options.DryRun
	if writes && v.destructive != "" && !options.AllowDestructive {
		return result, fmt.Errorf("%w: %s deletes messages; preview it with DRY_RUN, then set SPHERE_RABBITMQ_ALLOW_DESTRUCTIVE=true", ErrNotApproved, v.destructive)
	}
	runs := make([]*run, len(targets))
	for i, t := range targets {
		if runs[i], err = t.connect(); err != nil {
			return result, t.name(err)
		}
		defer runs[i].broker.Close()
		result.Secrets = append(result.Secrets, runs[i].broker.Endpoint().Password)
	}
	err = v.planAll(ctx, runs, result)
	if err = cmp.Or(result.judge(targets, options.Strict), err); err != nil {
		return result, err
	}
	if blocked := result.Summary().Blocked; blocked > 0 {
		return result, fmt.Errorf("%w by %s; nothing was changed", ErrBlocked, topology.Count(blocked, "change"))
	}
	if v.write != nil && options.ExpectPlan != "" && options.ExpectPlan != result.Digest() {
		return result, fmt.Errorf("%w: the plan is now %s, not the expected %.64q; the file or the broker has changed, so review it again", ErrNotApproved, result.Digest(), options.ExpectPlan)
	}
	if !writes {
		return result, nil
	}
	return result, v.writeAll(ctx, runs, result)
}

func (v verb) planAll(ctx context.Context, runs []*run, result *Result) error {
	failures := make([]error, len(runs))
	var planning errgroup.Group
	for i, r := range runs {
		planning.Go(func() error {
			plan, err := v.plan(r, ctx)
			if failures[i] = r.name(err); err == nil {
				r.plan = &BrokerPlan{Location: r.location, Broker: r.broker.Endpoint().ManagementURL, Plan: plan, Wanted: r.wanted}
			}
			return nil
		})
	}
	_ = planning.Wait() // each failure is kept, so that every location is reported
	for _, r := range runs {
		if r.plan != nil {
			result.Plans = append(result.Plans, r.plan)
		}
	}
	return errors.Join(failures...)
}

// writeAll takes the brokers in turn, so that a fault which only writing shows stops at the first.
func (v verb) writeAll(ctx context.Context, runs []*run, result *Result) error {
	pending := false
	for _, r := range runs {
		pending = pending || len(r.plan.Changes) > 0
		if err := r.checkWritable(ctx); err != nil {
			return r.name(fmt.Errorf("%w; nothing was changed", err))
		}
	}
	if approve := runs[0].options.Approve; v.destructive != "" && pending && (approve == nil || !approve(result)) {
		return fmt.Errorf("%w: %s needs a typed yes, or SPHERE_RABBITMQ_AUTO_APPROVE=true; nothing was changed", ErrNotApproved, v.destructive)
	}
	for _, r := range runs {
		r.plan.Attempted = true
		if len(r.plan.Changes) == 0 {
			continue
		}
		if err := v.write(r, ctx); err != nil {
			return r.name(err)
		}
	}
	return nil
}

// name puts the location, if there is one, in front of err.
func (t *target) name(err error) error {
	if err == nil || t.location == "" {
		return err
	}
	return fmt.Errorf("location %s: %w", topology.Show(t.location), err)
}

func (t *target) connect() (*run, error) {
	client, err := newClient(t.options, t.manifest.Broker)
	if err != nil {
		return nil, err
	}
	r := &run{target: t, broker: client, log: t.options.logger()}
	if t.location != "" {
		r.log = r.log.With("location", t.location)
	}
	return r, nil
}

func (o Options) logger() *slog.Logger { return cmp.Or(o.Logger, o.Connection.Logger, slog.Default()) }

func newClient(options Options, block manifest.Broker) (*broker.Client, error) {
	fallback := rmq.Config{ManagementURL: block.ManagementURL, Username: block.Username, Password: block.Password}
	if options.DistrustFile && block.ManagementURL != "" {
		own, err := options.Connection.Resolve(rmq.Config{})
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		case own.HasAddress:
			fallback.ManagementURL = ""
		case own.HasCredentials || block.UsesEnvironment:
			return nil, invalid("%s: only the file names the broker's address, so the environment's credentials are not sent there; set SPHERE_RABBITMQ_MANAGEMENT_URL too", block.At("managementUrl"))
		}
	}
	endpoint, err := options.Connection.Resolve(fallback)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return broker.New(endpoint, broker.Options{Transport: options.Transport, Patience: options.Timeout, Logger: options.logger()}), nil
}

// declared is all that the file speaks for.
func (r *run) declared() broker.Extent {
	return broker.Extent{VHosts: r.wanted.VHosts(), Scopes: r.wanted.Mentioned}
}

// read takes a fresh snapshot, or keeps the last one where it fails.
func (r *run) read(ctx context.Context, extent broker.Extent) error {
	live, err := r.broker.Read(ctx, extent)
	if err == nil {
		r.live, r.migrations = live, migrate.Inspect(live.Topology)
	}
	return err
}

// measure notes the load of the queue that each of changes touches.
func (r *run) measure(ctx context.Context, changes []*topology.Change, freshness broker.Freshness) error {
	queues := make([]*topology.Queue, len(changes))
	for i, change := range changes {
		queues[i] = change.From.(*topology.Queue)
	}
	loads, err := r.broker.Loads(ctx, queues, freshness)
	if err != nil {
		return err
	}
	for _, change := range changes {
		change.Load = new(loads[change.Target])
	}
	return nil
}

// liveQueueChanges lists the changes to queues that exist.
func liveQueueChanges(plan *topology.Plan) (changes []*topology.Change) {
	for i := range plan.Changes {
		if _, ok := plan.Changes[i].From.(*topology.Queue); ok {
			changes = append(changes, &plan.Changes[i])
		}
	}
	return changes
}
