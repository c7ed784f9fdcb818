package broker

import (
	"context"
	"fmt"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Survey tells who the user is, and which vhosts they can see.
func (c *Client) Survey(ctx context.Context) (operator topology.Operator, vhosts []string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var rows []topology.Table
	listed := make(chan error, 1)
	go func() { listed <- c.Get(ctx, []string{"vhosts"}, "", &rows) }()
	if operator, err = c.identify(ctx); err != nil { // it explains any other failure
		return operator, nil, err
	}
	if err := <-listed; err != nil {
		return operator, nil, fmt.Errorf("list the vhosts: %w", err)
	}
	for _, row := range rows {
		if name := row.Text("name"); name != "" { // 3.13 lists a vhost that is being deleted as []
			vhosts = append(vhosts, name)
		}
	}
	return operator, vhosts, nil
}

// Readable gives the scope of every kind of resource in vhosts that the user's tags let them manage.
func Readable(operator topology.Operator, vhosts []string, withAccess bool) (scopes []topology.Scope) {
	for _, kind := range topology.Kinds {
		switch {
		case kind.ListPath == nil, kind.Access && !withAccess, kind != topology.KindVHost && !operator.Has(kind.Tag()):
		case kind.Global:
			scopes = append(scopes, topology.Scope{Kind: kind})
		default:
			for _, vhost := range vhosts {
				scopes = append(scopes, topology.Scope{Kind: kind, VHost: vhost})
			}
		}
	}
	return scopes
}

// Parameter is a runtime parameter, without its value.
type Parameter struct{ VHost, Component, Name string }

// OtherParameters lists the runtime parameters of vhosts that no kind of object stands for, such as upstream sets.
func (c *Client) OtherParameters(ctx context.Context, vhosts []string) ([]Parameter, error) {
	var parameters []Parameter
	if err := c.Get(ctx, []string{"parameters"}, "&columns=vhost,component,name", &parameters); err != nil {
		return nil, fmt.Errorf("list the runtime parameters: %w", err)
	}
	managed := []string{"federation-upstream", "shovel", "vhost-limits", "operator_policy"}
	return slices.DeleteFunc(parameters, func(p Parameter) bool {
		return slices.Contains(managed, p.Component) || !slices.Contains(vhosts, p.VHost)
	}), nil
}

// Version asks the AMQP port, which unlike the management API can tell without counting every queue.
func (c *Client) Version(ctx context.Context, vhost string) (string, error) {
	conn, err := c.Dial(ctx, vhost, nil)
	if err != nil {
		return "", fmt.Errorf("reach the AMQP port; check AMQP_HOST and AMQP_PORT: %w", err)
	}
	defer (&link{conn: conn}).close()
	version, _ := conn.Properties["version"].(string)
	return version, nil
}
