package broker

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

type connectionRow struct {
	VHost string `json:"vhost"`
	User  string `json:"user"`
}

// connections is current, because without statistics the broker answers from the table that enforces its limits.
func (c *Client) connections(ctx context.Context) (rows []connectionRow, err error) {
	if err := c.Get(ctx, []string{"connections"}, "", &rows); err != nil {
		return nil, fmt.Errorf("list the connections: %w", err)
	}
	return rows, nil
}

func (c *Client) answerClients(ctx context.Context, observed *plan.Observed, vhosts []topology.Ref) error {
	if !observed.Operator.Has("administrator") {
		for _, vhost := range vhosts {
			observed.Clients.Put(vhost, plan.Fact[plan.Clients]{Unknown: "only an administrator can see who may use it"})
		}
		return nil
	}
	permissions, err := viaLibrary(ctx, c, (*rabbithole.Client).ListPermissions)
	if err != nil {
		return fmt.Errorf("list the permissions: %w", err)
	}
	ownBefore := c.links.openBy()
	open, err := c.connections(ctx)
	if err != nil {
		return err
	}
	connections, own := map[string]map[string]int{}, c.links.openBy()
	for _, row := range open {
		if row.User == observed.Operator.Name && max(own[row.VHost], ownBefore[row.VHost]) > 0 {
			own[row.VHost]--
			ownBefore[row.VHost]--
			continue
		}
		if connections[row.User] == nil {
			connections[row.User] = map[string]int{}
		}
		connections[row.User][row.VHost]++
	}
	return answerAll(ctx, &observed.Clients, vhosts, func(ctx context.Context, vhost topology.Ref) (plan.Fact[plan.Clients], error) {
		clients := plan.Clients{Writes: map[string]string{}, Connections: connections}
		for _, entry := range permissions {
			if entry.Vhost == vhost.Name {
				clients.Writes[entry.User] = entry.Write
			}
		}
		var err error
		clients.Shovels, err = c.shovelsInto(ctx, vhost.Name)
		return plan.Fact[plan.Clients]{Value: clients}, err
	})
}

// shovelsInto names, by queue, a shovel that sends to it from inside the broker, as no user.
func (c *Client) shovelsInto(ctx context.Context, vhost string) (map[string]string, error) {
	var rows []topology.Table
	if err := c.Get(ctx, []string{"parameters", "shovel"}, "", &rows); err != nil && !IsNotFound(err) {
		return nil, fmt.Errorf("list the shovels: %w", err)
	}
	leadsHere := func(text string) bool {
		uri, err := url.Parse(text)
		return err == nil && uri.Host == "" && (uri.Path == "" && vhost == "/" || uri.Path == "/"+vhost)
	}
	shovels := map[string]string{}
	for _, row := range rows {
		if options := row.Table("value"); options["dest-queue"] != nil && slices.ContainsFunc(options.Texts("dest-uri"), leadsHere) {
			shovels[options.Text("dest-queue")] = row.Text("name")
		}
	}
	return shovels, nil
}

// userLimit is negative where the user has none of that name.
func (c *Client) userLimit(ctx context.Context, user, name string) (int64, error) {
	var rows []topology.Table
	if err := c.Get(ctx, []string{"user-limits", user}, "", &rows); err != nil && !IsNotFound(err) && !dotted(user) {
		return 0, fmt.Errorf("read the limits of user %q: %w", user, err)
	}
	for _, row := range rows {
		if limit, set := row.Table("value").Int(name); set {
			return limit, nil
		}
	}
	return -1, nil
}

// MaxChannels is the limit of the user that the client logs in as. It is negative where there is none.
func (c *Client) MaxChannels(ctx context.Context) (int, error) {
	limit, err := c.userLimit(ctx, c.endpoint.Username, "max-channels")
	return int(limit), err
}

// MaxQueues is negative where vhost has no limit.
func (c *Client) MaxQueues(ctx context.Context, vhost string) (int64, error) {
	var observed plan.Observed
	err := c.answerMaxQueues(ctx, &observed, []topology.Ref{topology.VHostRef(vhost)})
	return observed.MaxQueues[topology.VHostRef(vhost)].Value, err
}
