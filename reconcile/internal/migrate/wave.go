package migrate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/migrate/rules"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const (
	// inProgressAtMost queues have helpers at once. Most of them only wait.
	inProgressAtMost = 256
	// shutAtMost of them have their gates shut. More would gain no speed, and keep each other's consumers waiting.
	shutAtMost = 48
	// A queue counts as one more of those for each backlogUnit of messages, up to heaviest.
	backlogUnit, heaviest = 1000, 12
	// pausedAtMost queues share one pause.
	pausedAtMost = 128
)

// wave is groups that migrate side by side, as many at a time as the broker's limits allow.
type wave struct {
	shut *semaphore.Weighted
	// swapsDue counts down to afterSwaps, and journals to the removal of the shield.
	swapsDue, journals atomic.Int64
	afterSwaps         func(context.Context) error
	shielded           atomic.Bool
	shielding          sync.Mutex
	// keepsShield is set where a migration outside the wave is unfinished.
	keepsShield bool
}

// roomForHelpers is how many more queues the vhost takes.
func (s *Session) roomForHelpers(ctx context.Context, site *rules.Site) (int, error) {
	limit, err := s.Client.MaxQueues(ctx, s.VHost)
	if err != nil || limit < 0 {
		return math.MaxInt32, err
	}
	room := int(limit)
	for queue := range topology.All[*topology.Queue](site.Live) {
		if queue.VHost == s.VHost {
			room--
		}
	}
	for ref, unfinished := range site.Unfinished { // each will be declared again
		if unfinished.Absent && ref.Kind == topology.KindQueue && ref.VHost == s.VHost {
			room--
		}
	}
	return room, nil
}

// runGroups finishes what an earlier run began before it begins more: those helpers already take up room.
func (s *Session) runGroups(ctx context.Context, site *rules.Site, groups []*group, afterSwaps func(context.Context) error) error {
	room, err := s.roomForHelpers(ctx, site)
	if err != nil {
		return err
	}
	w := &wave{shut: semaphore.NewWeighted(shutAtMost), afterSwaps: afterSwaps}
	var begun, fresh []*group
	unfinished := 0
	for _, g := range groups {
		before := unfinished
		for _, member := range g.subjects() {
			member.wave = w
			w.journals.Add(1)
			if earlier := site.Unfinished[member.Subject]; earlier != nil {
				unfinished++
				room += len(earlier.Stores())
			}
		}
		for _, queue := range g.queues {
			if queue.differs() {
				w.swapsDue.Add(1)
			}
		}
		if unfinished > before {
			begun = append(begun, g)
		} else {
			fresh = append(fresh, g)
		}
	}
	w.keepsShield = unfinished < len(site.Unfinished)
	places := min(room/journal.StoresOfAQueue, inProgressAtMost)
	if err := s.checkChannels(groups); err != nil {
		return err
	}
	begunErr := s.runSideBySide(ctx, w, sharePauses(begun, min(places, s.movers)), places)
	if begunErr != nil && !IsRefusal(begunErr) {
		return begunErr
	}
	return worst(begunErr, s.runSideBySide(ctx, w, sharePauses(fresh, min(places, s.movers)), places))
}

// checkChannels needs a mover for each queue of a group at once, and two to refill one.
func (s *Session) checkChannels(groups []*group) error {
	for _, g := range groups {
		if needed := max(len(g.queues), 2); needed > s.movers {
			return &Refusal{g.subjects()[0].Subject, fmt.Sprintf("it needs %d channels at once, and the broker's channel_max or the max-channels of user %q allow fewer; raise that limit",
				4*needed+4, s.Operator.Name)}
		}
	}
	return nil
}

// sharePauses merges the groups that disconnect clients, so that those are disconnected as seldom as can be.
func sharePauses(groups []*group, queuesAtMost int) (merged []*group) {
	var sharing *group
	for _, g := range groups {
		switch {
		case len(g.pausedUsers()) == 0:
			merged = append(merged, g)
		case sharing != nil && len(sharing.queues)+len(g.queues) <= min(queuesAtMost, pausedAtMost):
			sharing.queues = append(sharing.queues, g.queues...)
		default:
			sharing, merged = g, append(merged, g)
		}
	}
	return merged
}

func (s *Session) runSideBySide(ctx context.Context, w *wave, groups []*group, places int) error {
	places = max(places, 1)
	freePlaces, freeMovers := semaphore.NewWeighted(int64(places)), semaphore.NewWeighted(int64(s.movers))
	failures := make([]error, len(groups))
	var running sync.WaitGroup
	for i, g := range groups {
		g.wave, g.movers = w, min(2*len(g.queues), s.movers)
		taken := int64(min(len(g.queues), places))
		if freePlaces.Acquire(ctx, taken) != nil || freeMovers.Acquire(ctx, int64(g.movers)) != nil {
			break
		}
		running.Go(func() {
			failures[i] = g.migrate(ctx)
			freeMovers.Release(int64(g.movers))
			freePlaces.Release(taken)
		})
	}
	running.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return worst(failures...)
}

// worst joins a few of the failures. They are a refusal only if all of them are.
func worst(failures ...error) error {
	const shown = 5
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	if others := slices.DeleteFunc(slices.Clone(failures), IsRefusal); len(others) > 0 {
		failures = others
	}
	if more := len(failures) - shown; more > 0 {
		failures = append(failures[:shown], fmt.Errorf("and %d more", more))
	}
	return errors.Join(failures...)
}

// failure keeps the words of a refusal, without its promise.
func failure(refusal error) error { return errors.New(refusal.Error()) }

// enterShut gives a group that pauses clients every place, so that one pause runs at a time.
func (w *wave) enterShut(ctx context.Context, g *group) (leave func(), err error) {
	weight := 0
	for _, queue := range g.queues {
		weight += min(1+queue.job.Backlog/backlogUnit, heaviest)
	}
	if weight > shutAtMost || len(g.pausedUsers()) > 0 {
		weight = shutAtMost
	}
	if err := w.shut.Acquire(ctx, int64(weight)); err != nil {
		return nil, context.Cause(ctx)
	}
	return sync.OnceFunc(func() { w.shut.Release(int64(weight)) }), nil
}

func (w *wave) noteSwap(ctx context.Context) error {
	if w.swapsDue.Add(-1) == 0 && w.afterSwaps != nil {
		return w.afterSwaps(ctx)
	}
	return nil
}

// shield keeps other policies off the helpers. One serves all: the broker looks at every queue for each policy that is written.
func (s *subject) shield(ctx context.Context) error {
	if !s.site.NeedsShield(s.Helpers) {
		return nil
	}
	s.wave.shielding.Lock()
	defer s.wave.shielding.Unlock()
	if s.wave.shielded.Load() {
		return nil
	}
	err := s.create(ctx, s.site.Shield())
	s.wave.shielded.Store(err == nil)
	return err
}

// leaveWave comes just before the journal is deleted, so that a shield always has a journal by which it is found.
func (s *subject) leaveWave(ctx context.Context) (err error) {
	s.left.Do(func() {
		stands := s.wave.shielded.Load() || s.site.Shielded
		if s.wave.journals.Add(-1) == 0 && stands && !s.wave.keepsShield && s.Operator.Has("policymaker") {
			err = s.delete(ctx, s.site.Shield())
		}
	})
	return err
}
