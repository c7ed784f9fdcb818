package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// WriteOn is Write for one operation, on the caller's channel wherever AMQP can do it.
func (c *Client) WriteOn(ctx context.Context, channel *amqp.Channel, operation Operation) (err error) {
	if operation.takesAMQP() {
		err = operation.overAMQP(channel, false)
	} else {
		err = c.overHTTP(ctx, operation)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", operation, err)
	}
	return nil
}

// BindingsTo lists the bindings that lead to a queue or an exchange.
func (c *Client) BindingsTo(ctx context.Context, end topology.Ref) ([]*topology.Binding, error) {
	if end.Kind == topology.KindQueue {
		return c.bindingsAt(ctx, end, "queues", end.VHost, end.Name, "bindings")
	}
	return c.bindingsAt(ctx, end, "exchanges", end.VHost, end.Name, "bindings", "destination")
}

// BindingsFrom lists the bindings that lead out of an exchange.
func (c *Client) BindingsFrom(ctx context.Context, exchange topology.Ref) ([]*topology.Binding, error) {
	return c.bindingsAt(ctx, exchange, "exchanges", exchange.VHost, exchange.Name, "bindings", "source")
}

func (c *Client) bindingsAt(ctx context.Context, end topology.Ref, path ...string) (bindings []*topology.Binding, err error) {
	objects, err := readBindings(ctx, c, &listing{Scope: topology.Scope{VHost: end.VHost}, path: path})
	if err != nil {
		return nil, fmt.Errorf("read the bindings of %s: %w", end, err)
	}
	for _, object := range objects {
		bindings = append(bindings, object.(*topology.Binding))
	}
	return bindings, nil
}

// Policies lists those policies and operator policies of vhost that the user may see.
func (c *Client) Policies(ctx context.Context, vhost string) (policies []topology.Object, err error) {
	for _, kind := range []*topology.Kind{topology.KindPolicy, topology.KindOperatorPolicy} {
		objects, err := readResources(ctx, c, &listing{Scope: topology.Scope{Kind: kind}, path: kind.ListPath(vhost)})
		if err != nil && !IsUnauthorized(err) {
			return nil, fmt.Errorf("read the policies of vhost %s: %w", topology.Show(vhost), err)
		}
		policies = append(policies, objects...)
	}
	return policies, nil
}

// Alarmed reports whether the broker says that a memory or disk alarm is on.
func (c *Client) Alarmed(ctx context.Context) bool {
	_, err := c.callOnce(ctx, http.MethodGet, c.address([]string{"health", "checks", "alarms"}), nil)
	return hasStatus(err, http.StatusServiceUnavailable)
}

// Usage is what a queue's statistics said at their last tick.
type Usage struct {
	Bytes int64
	// Consumers are each a user and a host, without repeats.
	Consumers []string
}

// Usage is empty where the broker keeps no statistics.
func (c *Client) Usage(ctx context.Context, queue topology.Ref) (Usage, error) {
	content, err := c.call(ctx, http.MethodGet, c.address([]string{"queues", queue.VHost, queue.Name}), nil)
	if IsNotFound(err) || errors.Is(err, ErrUnaddressable) {
		return Usage{}, nil
	}
	var row struct {
		Bytes     int64 `json:"message_bytes"`
		Consumers []struct {
			Channel topology.Table `json:"channel_details"`
		} `json:"consumer_details"`
	}
	if err == nil {
		err = json.Unmarshal(content, &row)
	}
	if err != nil {
		return Usage{}, fmt.Errorf("read the statistics of %s: %w", queue, err)
	}
	usage := Usage{Bytes: row.Bytes}
	for _, consumer := range row.Consumers {
		if user := consumer.Channel.Text("user"); user != "" {
			usage.Consumers = append(usage.Consumers, user+"@"+consumer.Channel.Text("peer_host"))
		}
	}
	slices.Sort(usage.Consumers)
	usage.Consumers = slices.Compact(usage.Consumers)
	return usage, nil
}
