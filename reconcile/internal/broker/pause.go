package broker

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/journal"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const maxConnections = "max-connections"

// Pause keeps some users from connecting. Its record is on the broker before any limit changes, so any later run can end it.
type Pause struct {
	client *Client
	record journal.Pause
	step   func(done string)
}

// Pause returns once none of users has a connection, in any vhost. The caller
// holds the lock of vhost, and must call End on the result whatever the error.
func (c *Client) Pause(ctx context.Context, vhost, operator string, users []string, step func(done string)) (*Pause, error) {
	p := &Pause{client: c, record: journal.Pause{VHost: vhost, Limits: map[string]int64{}}, step: step}
	if err := p.awaitTurn(ctx); err != nil {
		return p, err
	}
	for _, user := range users {
		limit, err := c.userLimit(ctx, user, maxConnections)
		if err != nil {
			return p, err
		}
		p.record.Limits[user] = limit
	}
	if err := p.write(ctx); err != nil {
		return p, err
	}
	step("record the pause")
	c.options.Logger.Info("pausing clients", "vhost", vhost, "users", topology.ShowSome(users))
	if err := inParallel(ctx, users, httpRequests, func(ctx context.Context, user string) error { return c.limitConnections(ctx, user, 0) }); err != nil {
		return p, err
	}
	step("lock the users out")
	if err := c.disconnect(ctx, vhost, operator, users); err != nil {
		return p, err
	}
	step("close the users' connections")
	return p, nil
}

// awaitTurn keeps two runs from pausing at once, when one would take the other's limit of 0 for the one to restore.
// Each writes its record and then looks for another's, so at least one of them sees the other.
func (p *Pause) awaitTurn(ctx context.Context) error {
	for {
		if err := p.client.EndAbandonedPauses(ctx, p.record.VHost); err != nil {
			return err
		}
		if err := p.write(ctx); err != nil {
			return err
		}
		records, err := p.client.pauses(ctx)
		if err != nil || len(records) <= 1 {
			return err
		}
		if err := p.forget(ctx); err != nil {
			return err
		}
		if err := sleep.For(ctx, rand.N(LockPoll)); err != nil {
			return err
		}
	}
}

func (p *Pause) write(ctx context.Context) error {
	if err := p.client.send(ctx, http.MethodPut, []string{"global-parameters", p.record.Name()}, topology.Table{"value": p.record.Value()}); err != nil {
		return fmt.Errorf("record the pause: %w", err)
	}
	return nil
}

func (p *Pause) forget(ctx context.Context) error {
	return p.client.send(ctx, http.MethodDelete, []string{"global-parameters", p.record.Name()}, nil)
}

// limitConnections clears the limit where it is negative. A user who has been deleted has none.
func (c *Client) limitConnections(ctx context.Context, user string, limit int64) (err error) {
	path := []string{"user-limits", user, maxConnections}
	if limit < 0 {
		err = c.send(ctx, http.MethodDelete, path, nil)
	} else {
		err = c.send(ctx, http.MethodPut, path, topology.Table{"value": topology.Int(limit)})
	}
	if err != nil && !IsNotFound(c.Get(ctx, []string{"users", user}, "", &struct{}{})) {
		return fmt.Errorf("set the connection limit of user %q: %w", user, err)
	}
	return nil
}

// disconnect goes on until two looks in a row find no connection: one that was being opened as the limit came shows a moment late.
func (c *Client) disconnect(ctx context.Context, vhost, operator string, users []string) error {
	const rest = 20 * time.Millisecond
	marker, err := c.Dial(ctx, vhost, nil) // a list that has this one has all from before the limit
	if err != nil {
		return err
	}
	defer (&link{conn: marker}).close()
	deadline := time.Now().Add(c.options.Patience)
	for emptyLooks := 0; ; {
		open, current, err := c.othersConnections(ctx, operator)
		if err != nil {
			return err
		}
		connected := slices.DeleteFunc(slices.Clone(users), func(user string) bool {
			return !slices.ContainsFunc(open, func(row connectionRow) bool { return row.User == user })
		})
		if emptyLooks++; len(connected) > 0 || !current {
			emptyLooks = 0
		}
		if emptyLooks == 2 {
			return nil
		}
		if emptyLooks == 0 && time.Now().After(deadline) {
			return fmt.Errorf("the connections of %s did not close within %s", topology.ShowSome(users), c.options.Patience)
		}
		err = inParallel(ctx, connected, httpRequests, func(ctx context.Context, user string) error {
			return c.send(ctx, http.MethodDelete, []string{"connections", "username", user}, nil)
		})
		if err != nil {
			return fmt.Errorf("close the connections of %s: %w", topology.ShowSome(connected), err)
		}
		if err := sleep.For(ctx, rest); err != nil {
			return err
		}
	}
}

// End lets the users in again, even once ctx has ended. Unless the caller knows that
// every queue stands, it first declares those that are absent: the broker would drop what is sent to them.
func (p *Pause) End(ctx context.Context, queuesStand bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.client.options.Patience)
	defer cancel()
	users := slices.Sorted(maps.Keys(p.record.Limits))
	var err error
	if !queuesStand && len(users) > 0 {
		err = p.client.declareAbsent(ctx, p.record.VHost)
	}
	if err == nil {
		err = inParallel(ctx, users, httpRequests, func(ctx context.Context, user string) error {
			return p.client.limitConnections(ctx, user, p.record.Limits[user])
		})
	}
	if err == nil {
		p.step("let the users in")
		err = p.forget(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s may still be locked out; the next apply by an administrator lets them in: %w", topology.ShowSome(users), err)
	}
	return nil
}

func (c *Client) declareAbsent(ctx context.Context, vhost string) error {
	live, err := c.Read(ctx, Extent{VHosts: []string{vhost}, NoBindings: true})
	if err != nil {
		return err
	}
	for ref, unfinished := range journal.Inspect(live.Topology).Unfinished {
		if unfinished.Absent && ref.Kind == topology.KindQueue {
			if err := c.overHTTP(ctx, Operation{Action: topology.Create, Object: unfinished.Subject}); err != nil {
				return fmt.Errorf("declare %s again: %w", ref, err)
			}
		}
	}
	return nil
}

func (c *Client) pauses(ctx context.Context) (records []journal.Pause, err error) {
	var rows []topology.Table
	// Where they are closed to this user, as behind some proxies, no pause can have been recorded either.
	if err := c.Get(ctx, []string{"global-parameters"}, "", &rows); err != nil && !isForbidden(err) {
		return nil, fmt.Errorf("look for paused clients: %w", err)
	}
	for _, row := range rows {
		if record, ok := journal.ReadPause(row.Text("name"), row["value"]); ok {
			records = append(records, record)
		}
	}
	return records, nil
}

// EndAbandonedPauses ends each pause whose run has lost its lock, and waits for the others to end. The caller holds the lock of own, if that is set.
func (c *Client) EndAbandonedPauses(ctx context.Context, own string) error {
	for {
		records, err := c.pauses(ctx)
		if err != nil || len(records) == 0 {
			return err
		}
		record := records[0]
		err = c.Get(ctx, []string{"queues", record.VHost, names.MigrationLock}, "", &struct{}{})
		switch {
		case IsNotFound(err) || record.VHost == own:
			c.options.Logger.Warn("ending the pause that an interrupted run left", "vhost", record.VHost)
			err = (&Pause{client: c, record: record, step: func(string) {}}).End(ctx, false)
		case err == nil:
			err = sleep.For(ctx, LockPoll)
		}
		if err != nil {
			return err
		}
	}
}

func (c *Client) answerLockedOut(ctx context.Context, observed *plan.Observed, vhosts []topology.Ref) error {
	records, err := c.pauses(ctx)
	for _, vhost := range vhosts {
		observed.LockedOut.Set(vhost, nil)
	}
	for _, record := range records {
		observed.LockedOut.Set(topology.VHostRef(record.VHost), slices.Sorted(maps.Keys(record.Limits)))
	}
	return err
}
