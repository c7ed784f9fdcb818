package broker

import (
	"context"
	"fmt"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// BindingsTo lists the bindings that lead to a queue or an exchange.
func (c *Client) BindingsTo(ctx context.Context, end topology.Ref) ([]*topology.Binding, error) {
	return c.bindingsAt(ctx, end, bindingsToCall(end))
}

// BindingsFrom lists the bindings that lead out of an exchange.
func (c *Client) BindingsFrom(ctx context.Context, exchange topology.Ref) ([]*topology.Binding, error) {
	return c.bindingsAt(ctx, exchange, &listing{path: []string{"exchanges", exchange.VHost, exchange.Name, "bindings", "source"}})
}

func (c *Client) bindingsAt(ctx context.Context, end topology.Ref, call *listing) (bindings []*topology.Binding, err error) {
	objects, err := readBindings(ctx, c, call)
	if err != nil {
		return nil, fmt.Errorf("read the bindings of %s: %w", end, err)
	}
	for _, object := range objects {
		bindings = append(bindings, object.(*topology.Binding))
	}
	return bindings, nil
}
