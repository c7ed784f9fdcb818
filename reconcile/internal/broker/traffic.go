package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// answerPublished says which exchanges have had a message in the last ten minutes.
func (r *round) answerPublished(ctx context.Context) error {
	exchanges := r.questions[plan.AskPublished]
	if len(exchanges) == 0 || !r.outlasted(TickLag) {
		return nil
	}
	counting, err := r.Client.countsPublishes(ctx)
	if err != nil {
		return err
	}
	var vhosts []string
	for _, exchange := range exchanges {
		if counting {
			vhosts = append(vhosts, exchange.VHost)
			r.observed.Published.Set(exchange, false)
		} else {
			r.observed.Published.Put(exchange, plan.Fact[bool]{Unknown: "the broker keeps no message rates; turn the metrics collector on, with a rates_mode other than none"})
		}
	}
	var mutex sync.Mutex
	return inParallel(ctx, slices.Compact(vhosts), httpRequests, func(ctx context.Context, vhost string) error {
		busy, err := r.Client.latelyPublishedTo(ctx, vhost)
		mutex.Lock()
		defer mutex.Unlock()
		for _, name := range busy {
			r.observed.Published.Set(topology.ExchangeRef(vhost, name), true)
		}
		return err
	})
}

func (c *Client) countsPublishes(ctx context.Context) (bool, error) {
	var overview struct {
		RatesMode string `json:"rates_mode"`
		Disabled  bool   `json:"disable_stats"`
	}
	if err := c.getStatistics(ctx, []string{"overview"}, "columns=rates_mode,disable_stats", &overview); err != nil {
		return false, fmt.Errorf("ask whether the broker keeps statistics: %w", err)
	}
	return !overview.Disabled && overview.RatesMode != "none", nil
}

// latelyPublishedTo compares each exchange's running count with its oldest sample.
// It takes two calls, because with samples the broker also rounds the present count down to the last of them.
func (c *Client) latelyPublishedTo(ctx context.Context, vhost string) (exchanges []string, err error) {
	type row struct {
		Name  string `json:"name"`
		Stats struct {
			Count   int64 `json:"publish_in"`
			Details struct {
				Samples []struct{ Sample int64 }
			} `json:"publish_in_details"`
		} `json:"message_stats"`
	}
	const columns = "columns=name,message_stats"
	var now, past []row
	path := []string{"exchanges", vhost}
	if err := errors.Join(c.getStatistics(ctx, path, columns, &now), c.getStatistics(ctx, path, columns+"&msg_rates_age=540&msg_rates_incr=60", &past)); err != nil {
		return nil, fmt.Errorf("read the statistics of the exchanges in vhost %s: %w", topology.Show(vhost), err)
	}
	oldest := map[string]int64{}
	for _, exchange := range past {
		if samples := exchange.Stats.Details.Samples; len(samples) > 0 {
			oldest[exchange.Name] = samples[len(samples)-1].Sample
		}
	}
	for _, exchange := range now {
		if exchange.Stats.Count != oldest[exchange.Name] {
			exchanges = append(exchanges, exchange.Name)
		}
	}
	return exchanges, nil
}

// Usage is empty where the broker keeps no statistics.
func (c *Client) Usage(ctx context.Context, queue topology.Ref) (plan.Usage, error) {
	var row struct {
		Messages  int   `json:"messages"`
		Bytes     int64 `json:"message_bytes"`
		Consumers []struct {
			Channel topology.Table `json:"channel_details"`
		} `json:"consumer_details"`
	}
	err := c.getStatistics(ctx, []string{"queues", queue.VHost, queue.Name}, "", &row)
	if err != nil && !IsNotFound(err) && !errors.Is(err, ErrUnaddressable) {
		return plan.Usage{}, fmt.Errorf("read the statistics of %s: %w", queue, err)
	}
	usage := plan.Usage{Messages: row.Messages, Bytes: row.Bytes}
	for _, consumer := range row.Consumers {
		if user := consumer.Channel.Text("user"); user != "" {
			usage.Consumers = append(usage.Consumers, user+"@"+consumer.Channel.Text("peer_host"))
		}
	}
	slices.Sort(usage.Consumers)
	usage.Consumers = slices.Compact(usage.Consumers)
	return usage, nil
}
