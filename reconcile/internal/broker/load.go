package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// StatisticsLag is how long the management API can take to show a quorum
// queue's counts, or any queue's consumers: the broker's five-second tick, and a margin.
const StatisticsLag = 6500 * time.Millisecond

// Freshness is how sure a caller must be of a queue that reads as idle.
type Freshness int

const (
	// Glance never waits. It is for showing figures.
	Glance Freshness = iota
	// Current makes ready messages and consumers no older than the call.
	Current
	// Settled does the same for unacknowledged messages, and so can prove a queue empty.
	Settled
)

// Loads reads what queues hold, and writes nothing. It waits out the
// statistics' lag only if a queue reads as idle by figures that may be too old.
func (c *Client) Loads(ctx context.Context, queues []*topology.Queue, freshness Freshness) (map[topology.Ref]topology.Load, error) {
	start := time.Now()
	figures, err := c.figures(ctx, queues, freshness)
	doubtful := func(f *figure) bool {
		return f.Idle() && (freshness >= Current && !f.asked || freshness == Settled && f.queue.Type != topology.Classic)
	}
	if err == nil && slices.ContainsFunc(figures, doubtful) {
		c.options.Logger.Info("waiting for fresh message counts", "for", StatisticsLag)
		if err = sleep.For(ctx, time.Until(start.Add(StatisticsLag))); err == nil {
			figures, err = c.figures(ctx, queues, freshness)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("count messages: %w", err)
	}
	loads := make(map[topology.Ref]topology.Load, len(figures))
	for _, f := range figures {
		loads[f.queue.Ref()] = f.Load
	}
	return loads, nil
}

type figure struct {
	topology.Load
	queue *topology.Queue
	// asked is set once the queue itself has answered over AMQP.
	asked bool
}

// figures asks each queue, then the management API, which alone knows of
// unacknowledged messages. In this order a message being delivered is seen by one of the two.
func (c *Client) figures(ctx context.Context, queues []*topology.Queue, freshness Freshness) ([]*figure, error) {
	figures, byVHost := make([]*figure, len(queues)), map[string][]*figure{}
	for i, queue := range queues {
		figures[i] = &figure{queue: queue}
		if figures[i].Unknown = queue.Down; !queue.Down { // asking it would hang for a minute
			byVHost[queue.VHost] = append(byVHost[queue.VHost], figures[i])
		}
	}
	const channels, glancedAtMost = 32, 500
	if freshness > Glance || len(queues) <= glancedAtMost {
		if err := inParallel(ctx, figures, channels, c.ask); err != nil {
			return nil, err
		}
	}
	return figures, inParallel(ctx, slices.Collect(maps.Values(byVHost)), httpRequests, func(ctx context.Context, figures []*figure) error {
		return c.addStatistics(ctx, figures, len(queues) > fewQueues)
	})
}

// ask leaves the figure as it is where AMQP cannot tell, for whatever reason.
func (c *Client) ask(ctx context.Context, f *figure) error {
	if f.queue.Exclusive || f.queue.Down {
		return nil
	}
	if opened, err := c.readLink(ctx, f.queue.VHost); err == nil {
		_ = opened.use(ctx, func(channel *amqp.Channel) error {
			state, err := Count(channel, f.queue.Name)
			f.Messages, f.Consumers, f.asked = state.Messages, state.Consumers, err == nil
			return err
		})
	}
	return nil
}

// Count asks a queue for its ready messages and its consumers. A quorum queue that
// takes a quarter of a second to answer is said to have none of either, so a slow zero is asked again.
func Count(channel *amqp.Channel, queue string) (amqp.Queue, error) {
	const trusted, asksAtMost = 240 * time.Millisecond, 9
	for asks := 1; ; asks++ {
		asked := time.Now()
		state, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
		if err != nil || state.Messages+state.Consumers > 0 || time.Since(asked) < trusted || asks == asksAtMost {
			return state, err
		}
	}
}

type totalsRow struct {
	Name  string `json:"name"`
	State string `json:"state"`
	// Messages is live for a classic queue, as old as the last tick for a quorum queue, and absent for a stream.
	Messages *int `json:"messages"`
}

// addStatistics takes the figures of one vhost.
func (c *Client) addStatistics(ctx context.Context, figures []*figure, byList bool) error {
	vhost := figures[0].queue.VHost
	totals, err := c.totals(ctx, vhost, figures, byList)
	if err != nil {
		return err
	}
	consumers, counted := map[string]int{}, true
	if slices.ContainsFunc(figures, func(f *figure) bool { return !f.asked }) {
		var rows []struct{ Queue struct{ Name string } }
		content, err := c.call(ctx, http.MethodGet, c.address([]string{"consumers", vhost}), nil)
		if counted = !hasStatus(err, http.StatusBadRequest); counted { // refused where statistics are off
			if err = cmp.Or(err, json.Unmarshal(content, &rows)); err != nil {
				return err
			}
		}
		for _, row := range rows {
			consumers[row.Queue.Name]++
		}
	}
	for _, f := range figures {
		row := totals[f.queue.Name]
		f.Unknown = row.Messages == nil || isDown(row.State) || f.queue.Type == topology.Stream || !f.asked && !counted && f.queue.Type != topology.Classic
		if row.Messages != nil {
			f.Messages = max(f.Messages, *row.Messages)
		}
		if !f.asked {
			f.Consumers = consumers[f.queue.Name]
		}
	}
	return nil
}

// fewQueues are asked for one by one, because a list makes the broker call on every queue of its vhost.
const fewQueues = 64

func (c *Client) totals(ctx context.Context, vhost string, figures []*figure, byList bool) (map[string]totalsRow, error) {
	const query = "&enable_queue_totals=true"
	totals := make(map[string]totalsRow, len(figures))
	// Asked for by itself, a quorum queue that another node leads reads as empty. The list asks each leader.
	needsList := func(f *figure) bool { return f.queue.Type != topology.Classic || dotted(f.queue.Name) }
	if byList || slices.ContainsFunc(figures, needsList) {
		var rows []totalsRow
		err := c.Get(ctx, []string{"queues", vhost}, query, &rows)
		for _, row := range rows {
			totals[row.Name] = row
		}
		return totals, err
	}
	var mutex sync.Mutex
	return totals, inParallel(ctx, figures, fewQueues, func(ctx context.Context, f *figure) error {
		var row totalsRow
		err := c.Get(ctx, []string{"queues", vhost, f.queue.Name}, query, &row)
		if IsNotFound(err) { // deleted meanwhile
			row, err = totalsRow{Messages: new(0)}, nil
		} else if answer, ok := errors.AsType[*APIError](err); ok && answer.Status == http.StatusInternalServerError {
			err = nil // the answer for a queue whose node has just gone down: its load is unknown
		}
		mutex.Lock()
		defer mutex.Unlock()
		totals[f.queue.Name] = row
		return err
	})
}
