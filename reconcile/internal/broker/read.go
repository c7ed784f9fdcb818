package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Snapshot is what a broker held when it was read.
type Snapshot struct {
	*topology.Topology
	Operator Operator
	Server   Server
}

// Operator is the user that the Client logs in as.
type Operator struct {
	Name string   `json:"name"`
	Tags []string `json:"tags"`
}

// Has reports whether the user has tag, or the administrator tag, which includes all others.
func (o Operator) Has(tag string) bool {
	return slices.Contains(o.Tags, tag) || slices.Contains(o.Tags, "administrator")
}

// Server describes the broker itself.
type Server struct {
	Version       string `json:"rabbitmq_version"`
	ClusterName   string `json:"cluster_name"`
	ExchangeTypes []struct {
		Name topology.ExchangeType `json:"name"`
	} `json:"exchange_types"`
}

// Extent is what to read: the exchanges, queues and bindings of VHosts, and the resources in Scopes.
type Extent struct {
	VHosts []string
	Scopes []topology.Scope
	// NoBindings spares the broker its slowest list.
	NoBindings bool
}

// Read takes one round of concurrent calls. A vhost that does not exist is
// left out; one that the user may not read is an error.
func (c *Client) Read(ctx context.Context, extent Extent) (*Snapshot, error) {
	snapshot := &Snapshot{Topology: &topology.Topology{}}
	var lists []*listing
	listed := map[string]bool{}
	for _, scope := range extent.Scopes {
		if path := scope.Kind.ListPath(scope.VHost); !listed[c.address(path)] {
			listed[c.address(path)] = true
			lists = append(lists, &listing{Scope: scope, path: path, read: readResources})
		}
	}
	for _, vhost := range extent.VHosts { // the slowest first
		if !extent.NoBindings {
			lists = append(lists, &listing{Scope: topology.Scope{Kind: topology.KindBinding, VHost: vhost}, path: []string{"bindings", vhost}, read: readBindings})
		}
		lists = append(lists,
			&listing{Scope: topology.Scope{Kind: topology.KindQueue, VHost: vhost}, path: []string{"queues", vhost}, read: readQueues},
			&listing{Scope: topology.Scope{Kind: topology.KindExchange, VHost: vhost}, path: []string{"exchanges", vhost}, read: readExchanges},
		)
	}

	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(httpRequests)
	group.Go(func() error { return c.identify(groupCtx, &snapshot.Operator) })
	var serverErr error // the login's error explains any other, so it alone ends the group
	group.Go(func() error {
		serverErr = c.Get(groupCtx, []string{"overview"}, "&columns=rabbitmq_version,cluster_name,exchange_types", &snapshot.Server)
		return nil
	})
	for _, list := range lists {
		group.Go(func() error {
			list.objects, list.err = list.read(groupCtx, c, list)
			return nil
		})
	}
	if err := cmp.Or(group.Wait(), serverErr); err != nil {
		return nil, err
	}
	c.links.cluster.Store(&snapshot.Server.ClusterName)
	return snapshot, snapshot.gather(extent.VHosts, lists)
}

func (c *Client) identify(ctx context.Context, operator *Operator) error {
	err := c.Get(ctx, []string{"whoami"}, "", operator)
	answer, answered := errors.AsType[*APIError](err)
	switch {
	case answered && answer.Status == http.StatusUnauthorized:
		return fmt.Errorf("%s refused user %q (%w); check USERNAME and PASSWORD, and that the user has a tag such as management",
			c.endpoint.ManagementURL, c.endpoint.Username, err)
	case IsNotFound(err) || err == nil && operator.Name == "":
		return fmt.Errorf("%s is not RabbitMQ's management API; check the path in MANAGEMENT_URL", c.endpoint.ManagementURL)
	case err != nil:
		return fmt.Errorf("reach the management API: %w", err)
	}
	return nil
}

// listing is one list call and its result.
type listing struct {
	topology.Scope
	path    []string
	read    func(context.Context, *Client, *listing) ([]topology.Object, error)
	objects []topology.Object
	err     error
}

func (s *Snapshot) gather(vhosts []string, lists []*listing) error {
	present := map[string]bool{}
	for _, vhost := range vhosts {
		present[vhost] = true
	}
	for _, list := range lists {
		if list.Kind == topology.KindExchange && IsNotFound(list.err) {
			present[list.VHost] = false
		}
	}
	for _, list := range lists {
		everywhere := list.Kind.Global || list.Kind == topology.KindVHost
		// Not found here, yet found by another call: the vhost is being made or deleted, and the next read will tell.
		if list.err != nil && (everywhere || !IsNotFound(list.err)) {
			return list.explain(s.Operator)
		}
		for _, object := range list.objects {
			if list.Kind.Global || present[object.Info().VHost] {
				s.Add(object)
			}
		}
	}
	for _, vhost := range vhosts {
		if present[vhost] {
			s.Add(&topology.VHost{Meta: topology.Meta{VHost: vhost}, Name: vhost}) // unless its properties were listed
		}
	}
	return nil
}

func (l *listing) explain(operator Operator) error {
	what := "the " + l.Kind.Label + " list"
	if !l.Kind.Global {
		what += " of vhost " + topology.Show(l.VHost)
	}
	if !hasStatus(l.err, http.StatusUnauthorized) {
		return fmt.Errorf("read %s: %w", what, l.err)
	}
	remedy := `give the user a permission entry there; "^$" for all three is enough to read`
	if tag := l.Kind.Tag(); tag != "" && !operator.Has(tag) {
		remedy = "give the user the " + tag + " tag, or leave that kind out of the file"
	}
	return fmt.Errorf("user %q may not read %s (%w); %s", operator.Name, what, l.err, remedy)
}

// IsUnauthorized reports whether the broker refused the user.
func IsUnauthorized(err error) bool { return hasStatus(err, http.StatusUnauthorized) }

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

// endRow is a queue or an exchange.
type endRow struct {
	Name       string         `json:"name"`
	Type       string         `json:"type"`
	State      string         `json:"state"`
	Durable    bool           `json:"durable"`
	AutoDelete bool           `json:"auto_delete"`
	Internal   bool           `json:"internal"`
	Exclusive  bool           `json:"exclusive"`
	Arguments  topology.Table `json:"arguments"`
}

func readExchanges(ctx context.Context, c *Client, list *listing) (objects []topology.Object, err error) {
	var rows []endRow
	err = c.Get(ctx, list.path, "", &rows)
	for _, row := range rows {
		if row.Name != "" && !strings.HasPrefix(row.Name, "amq.") {
			objects = append(objects, &topology.Exchange{
				Meta: topology.Meta{VHost: list.VHost}, Name: row.Name, Type: topology.ExchangeType(row.Type),
				Durable: row.Durable, AutoDelete: row.AutoDelete, Internal: row.Internal, Arguments: row.Arguments,
			})
		}
	}
	return objects, err
}

func readQueues(ctx context.Context, c *Client, list *listing) (objects []topology.Object, err error) {
	var rows []endRow
	err = c.Get(ctx, list.path, "", &rows)
	for _, row := range rows {
		delete(row.Arguments, topology.ArgQueueType)
		objects = append(objects, &topology.Queue{
			Meta: topology.Meta{VHost: list.VHost}, Name: row.Name, Type: topology.QueueType(row.Type),
			Durable: row.Durable, AutoDelete: row.AutoDelete, Exclusive: row.Exclusive, Down: isDown(row.State), Arguments: row.Arguments,
		})
	}
	return objects, err
}

func isDown(state string) bool {
	return slices.Contains([]string{"down", "stopped", "crashed", "minority"}, state)
}

func readBindings(ctx context.Context, c *Client, list *listing) (objects []topology.Object, err error) {
	var rows []struct {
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
				Meta: topology.Meta{VHost: list.VHost}, Exchange: row.Source, Destination: row.Destination, ToExchange: row.DestinationType == "exchange",
				RoutingKey: row.RoutingKey, Arguments: row.Arguments, PropertiesKey: row.PropertiesKey,
			})
		}
	}
	return objects, err
}

// Survey tells who the user is, and which vhosts they can see.
func (c *Client) Survey(ctx context.Context) (operator Operator, vhosts []string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var rows []topology.Table
	listed := make(chan error, 1)
	go func() { listed <- c.Get(ctx, []string{"vhosts"}, "", &rows) }()
	if err := c.identify(ctx, &operator); err != nil { // it explains any other failure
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

// Readable gives the scope of every kind of resource in vhosts that the user's tags let them list.
func (o Operator) Readable(vhosts []string, withAccess bool) (scopes []topology.Scope) {
	for _, kind := range topology.Kinds {
		switch {
		case kind.ListPath == nil, kind.Access && !withAccess, kind != topology.KindVHost && !o.Has(kind.Tag()):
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
