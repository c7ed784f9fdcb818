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

const whyNoRates = "the broker keeps no message rates; turn the metrics collector on, with a rates_mode other than none"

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
			r.observed.Published.Put(exchange, plan.Fact[bool]{Unknown: whyNoRates})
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

type publishesRow struct {
	Name  string `json:"name"`
	Stats struct {
		Count   int64 `json:"publish_in"`
		Details struct {
			Samples []struct{ Sample int64 }
		} `json:"publish_in_details"`
	} `json:"message_stats"`
}

// oldest is the count at the first sample.
func (r publishesRow) oldest() int64 {
	if samples := r.Stats.Details.Samples; len(samples) > 0 {
		return samples[len(samples)-1].Sample
	}
	return 0
}

// readPublishes takes two calls, because with samples the broker also rounds the present count down to the last of them.
func readPublishes[T publishesRow | []publishesRow](ctx context.Context, c *Client, path []string, samples string) (now, past T, err error) {
	const columns = "columns=name,message_stats"
	if err = errors.Join(c.getStatistics(ctx, path, columns, &now), c.getStatistics(ctx, path, columns+samples, &past)); err != nil {
		err = fmt.Errorf("read the statistics of the exchanges in vhost %s: %w", topology.Show(path[1]), err)
	}
	return now, past, err
}

// latelyPublishedTo compares each exchange's running count with its oldest sample.
func (c *Client) latelyPublishedTo(ctx context.Context, vhost string) (exchanges []string, err error) {
	now, past, err := readPublishes[[]publishesRow](ctx, c, []string{"exchanges", vhost}, "&msg_rates_age=540&msg_rates_incr=60")
	oldest := map[string]int64{}
	for _, exchange := range past {
		oldest[exchange.Name] = exchange.oldest()
	}
	for _, exchange := range now {
		if exchange.Stats.Count != oldest[exchange.Name] {
			exchanges = append(exchanges, exchange.Name)
		}
	}
	return exchanges, err
}

func (c *Client) answerDirect(ctx context.Context, observed *plan.Observed, vhosts []topology.Ref) error {
	counting, err := c.countsPublishes(ctx)
	if err != nil {
		return err
	}
	return answerAll(ctx, &observed.Direct, vhosts, func(ctx context.Context, vhost topology.Ref) (fact plan.Fact[plan.DirectTraffic], err error) {
		if !counting {
			fact.Unknown = whyNoRates
			return fact, nil
		}
		now, past, err := readPublishes[publishesRow](ctx, c, []string{"exchanges", vhost.Name, "amq.default"}, "&msg_rates_age=60&msg_rates_incr=5")
		fact.Value = plan.DirectTraffic{Ever: now.Stats.Count > 0, Lately: now.Stats.Count != past.oldest()}
		return fact, err
	})
}
