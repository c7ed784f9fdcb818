package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Usage is empty where the broker keeps no statistics.
func (c *Client) Usage(ctx context.Context, queue topology.Ref) (plan.Usage, error) {
	var row struct {
		Messages  int   `json:"messages"`
		Bytes     int64 `json:"message_bytes"`
		Consumers []struct {
			Channel topology.Table `json:"channel_details"`
		} `json:"consumer_details"`
		Stats topology.Table `json:"message_stats"`
	}
	err := c.getStatistics(ctx, []string{"queues", queue.VHost, queue.Name}, "", &row)
	if err != nil && !IsNotFound(err) && !errors.Is(err, ErrUnaddressable) {
		return plan.Usage{}, fmt.Errorf("read the statistics of %s: %w", queue, err)
	}
	published, _ := row.Stats.Int("publish")
	usage := plan.Usage{Messages: row.Messages, Bytes: row.Bytes, Published: published > 0}
	for _, consumer := range row.Consumers {
		if channel := consumer.Channel; channel.Text("user") != "" {
			usage.Listed++
			usage.Consumers = append(usage.Consumers, topology.Consumer{Connection: channel.Text("connection_name"), User: channel.Text("user"), Host: channel.Text("peer_host")})
		}
	}
	slices.SortFunc(usage.Consumers, func(a, b topology.Consumer) int { return strings.Compare(a.Connection, b.Connection) })
	usage.Consumers = slices.Compact(usage.Consumers)
	return usage, nil
}

// answerUsage also asks each consumer's connection, once, what it says of itself.
func (c *Client) answerUsage(ctx context.Context, observed *plan.Observed, queues []topology.Ref) error {
	err := answerAll(ctx, &observed.Usage, queues, func(ctx context.Context, queue topology.Ref) (plan.Fact[plan.Usage], error) {
		usage, err := c.Usage(ctx, queue)
		return plan.Fact[plan.Usage]{Value: usage}, err
	})
	if err != nil {
		return err
	}
	byConnection := map[string][]*topology.Consumer{}
	var names []string
	for _, queue := range queues {
		consumers := observed.Usage[queue].Value.Consumers
		for i := range consumers {
			name := consumers[i].Connection
			if byConnection[name] == nil {
				names = append(names, name)
			}
			byConnection[name] = append(byConnection[name], &consumers[i])
		}
	}
	return inParallel(ctx, names, httpRequests, func(ctx context.Context, name string) error {
		var row topology.Table
		if c.getStatistics(ctx, []string{"connections", name}, "columns=client_properties", &row) != nil {
			return context.Cause(ctx) // it has closed, or is another user's; the plan then calls its library unknown
		}
		properties := row.Table("client_properties")
		for _, consumer := range byConnection[name] {
			consumer.Name, consumer.Library = properties.Text("connection_name"), libraryOf(properties)
		}
		return nil
	})
}

// libraryOf adds the platform where the product is plain "RabbitMQ", as in both the Java and the .NET client.
func libraryOf(properties topology.Table) string {
	product := properties.Text("product")
	if product == "RabbitMQ" {
		product += " " + properties.Text("platform")
	}
	return strings.TrimSpace(product + " " + cmp.Or(properties.Text("version"), properties.Text("product_version")))
}
