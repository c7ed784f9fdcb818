package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func readResources(ctx context.Context, c *Client, list *listing) (objects []topology.Object, err error) {
	var rows []topology.Table
	err = c.Get(ctx, list.path, "", &rows)
	for _, row := range rows {
		if resource := list.Kind.Parse(row); len(resource.Fields()) > 0 { // limits that were cleared leave an empty row
			objects = append(objects, resource)
		}
	}
	return objects, err
}

// flag is false unless the broker says true: on 3.13, one that an import left out reads "undefined".
type flag bool

func (f *flag) UnmarshalJSON(data []byte) error {
	*f = string(data) == "true"
	return nil
}

// endRow is a queue or an exchange.
type endRow struct {
	VHost      string         `json:"vhost"`
	Name       string         `json:"name"`
	Type       string         `json:"type"`
	State      string         `json:"state"`
	Durable    flag           `json:"durable"`
	AutoDelete flag           `json:"auto_delete"`
	Internal   flag           `json:"internal"`
	Exclusive  flag           `json:"exclusive"`
	Arguments  topology.Table `json:"arguments"`
}

// objectsOf leaves out the exchanges that every vhost has.
func (l *listing) objectsOf(rows ...endRow) (objects []topology.Object, err error) {
	for _, row := range rows {
		meta := topology.Meta{VHost: l.VHost}
		switch {
		case cmp.Or(row.VHost, l.VHost) != l.VHost:
			return nil, fmt.Errorf("the answer is about vhost %s: %w", topology.Show(row.VHost), errRewritten)
		case l.Kind == topology.KindQueue:
			delete(row.Arguments, topology.ArgQueueType)
			objects = append(objects, &topology.Queue{
				Meta: meta, Name: row.Name, Type: topology.QueueType(row.Type), Durable: bool(row.Durable), AutoDelete: bool(row.AutoDelete),
				Exclusive: bool(row.Exclusive), Down: isDown(row.State), Arguments: row.Arguments,
			})
		case row.Name != "" && !strings.HasPrefix(row.Name, "amq."):
			objects = append(objects, &topology.Exchange{
				Meta: meta, Name: row.Name, Type: topology.ExchangeType(row.Type),
				Durable: bool(row.Durable), AutoDelete: bool(row.AutoDelete), Internal: bool(row.Internal), Arguments: row.Arguments,
			})
		}
	}
	return objects, nil
}

func isDown(state string) bool {
	return slices.Contains([]string{"down", "stopped", "crashed", "minority"}, state)
}

func readEnds(ctx context.Context, c *Client, list *listing) ([]topology.Object, error) {
	var rows []endRow
	if err := c.Get(ctx, list.path, "", &rows); err != nil {
		return nil, err
	}
	return list.objectsOf(rows...)
}

// readEnd reads the one queue or exchange that the path ends with.
func readEnd(ctx context.Context, c *Client, list *listing) ([]topology.Object, error) {
	var row endRow
	if err := c.Get(ctx, list.path, "", &row); err != nil {
		return nil, err
	}
	if row.Name != list.path[len(list.path)-1] {
		return nil, fmt.Errorf("the answer is about %s: %w", topology.Show(row.Name), errRewritten)
	}
	return list.objectsOf(row)
}

func readBindings(ctx context.Context, c *Client, list *listing) (objects []topology.Object, err error) {
	var rows []struct {
		VHost           string         `json:"vhost"`
		Source          string         `json:"source"`
		Destination     string         `json:"destination"`
		DestinationType string         `json:"destination_type"`
		RoutingKey      string         `json:"routing_key"`
		Arguments       topology.Table `json:"arguments"`
		PropertiesKey   string         `json:"properties_key"`
	}
	err = c.Get(ctx, list.path, "", &rows)
	for _, row := range rows {
		if row.Source != "" { // every queue is bound to the default exchange
			objects = append(objects, &topology.Binding{
				Meta: topology.Meta{VHost: row.VHost}, Exchange: row.Source, Destination: row.Destination, ToExchange: row.DestinationType == "exchange",
				RoutingKey: row.RoutingKey, Arguments: row.Arguments.WithVoids(), PropertiesKey: row.PropertiesKey,
			})
		}
	}
	return objects, err
}
