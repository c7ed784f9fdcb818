package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// shape is a topology to time: queues spread evenly over vhosts.
type shape struct {
	vhosts, queues int
	// quorum says how many queues in each hundred are quorum queues.
	quorum int
	// retries gives each queue two retry steps and a dead-letter queue, and headers bindings in place of topic ones.
	retries bool
}

func (s shape) String() string {
	name := topology.Count(s.queues, "queue")
	if s.quorum > 0 {
		name += fmt.Sprintf(", %d%% quorum", s.quorum)
	}
	if s.retries {
		name += " with retries and headers"
	}
	if s.vhosts > 1 {
		name += " in " + topology.Count(s.vhosts, "vhost")
	}
	return name
}

func vhostName(i int) string { return fmt.Sprint("bench", i) }

// yaml has one exchange for each ten queues, and two bindings for each queue.
func (s shape) yaml() string {
	var text strings.Builder
	text.WriteString("virtualHosts:\n")
	queues := s.queues / s.vhosts
	exchanges := max(queues/10, 1)
	for vhost := range s.vhosts {
		fmt.Fprintf(&text, "  - name: %s\n    exchanges:\n", vhostName(vhost))
		for i := range exchanges {
			fmt.Fprintf(&text, "      - name: events.%d\n", i)
			if s.retries {
				text.WriteString("        type: headers\n")
			}
		}
		text.WriteString("    queues:\n")
		for i := range queues {
			fmt.Fprintf(&text, "      - name: work.%d\n", i)
			if i%100 < s.quorum {
				text.WriteString("        type: quorum\n")
			}
			binding := "          - {exchange: events.%d, routingKey: order.%d.%s}\n"
			if s.retries {
				text.WriteString("        retry: [5s, 1m]\n")
				binding = "          - {exchange: events.%d, headers: {tenant: %d, state: %s}}\n"
			}
			fmt.Fprintf(&text, "        bindings:\n"+binding+binding, i%exchanges, i, "placed", (i+1)%exchanges, i, "paid")
		}
	}
	return text.String()
}

// call is one management request.
type call struct{ method, path, body string }

// rivals is the same topology as the baselines take it.
type rivals struct {
	definitions            string
	create, remove, purges []call
}

func (s shape) rivals() (r rivals) {
	definitions := map[string][]topology.Table{}
	loaded := bench.Must(reconcile.Inspect(reconcile.Options{YAML: []byte(s.yaml())})).Topology
	add := func(list, method string, row topology.Table, path ...string) {
		row["vhost"] = topology.Text(path[0])
		definitions[list] = append(definitions[list], row)
		address := testbroker.Path(append([]string{list}, path...)...)
		r.create = append(r.create, call{method, address, string(bench.Must(json.Marshal(row)))})
		if list == "queues" || list == "exchanges" {
			r.remove = append(r.remove, call{method: http.MethodDelete, path: address})
		}
		if list == "queues" {
			r.purges = append(r.purges, call{method: http.MethodDelete, path: address + "/contents"})
		}
	}
	end := func(name string, arguments topology.Table) topology.Table {
		return topology.Table{"name": topology.Text(name), "durable": topology.Bool(true), "auto_delete": topology.Bool(false), "arguments": arguments.With(nil)}
	}
	for v := range topology.All[*topology.VHost](loaded) {
		add("vhosts", http.MethodPut, topology.Table{"name": topology.Text(v.Name)}, v.Name)
		all := topology.Text(".*")
		definitions["permissions"] = append(definitions["permissions"], topology.Table{
			"vhost": topology.Text(v.Name), "user": topology.Text(testbroker.Username), "configure": all, "write": all, "read": all,
		})
	}
	for e := range topology.All[*topology.Exchange](loaded) {
		add("exchanges", http.MethodPut, end(e.Name, e.Arguments).With(topology.Table{"type": topology.Text(e.Type)}), e.VHost, e.Name)
	}
	for q := range topology.All[*topology.Queue](loaded) {
		add("queues", http.MethodPut, end(q.Name, q.DeclareArguments()), q.VHost, q.Name)
	}
	for b := range topology.All[*topology.Binding](loaded) {
		add("bindings", http.MethodPost, topology.Table{
			"source": topology.Text(b.Exchange), "destination": topology.Text(b.Destination), "destination_type": topology.Text("queue"),
			"routing_key": topology.Text(b.RoutingKey), "arguments": b.Arguments.With(nil),
		}, b.VHost, "e", b.Exchange, "q", b.Destination)
	}
	r.definitions = string(bench.Must(json.Marshal(definitions)))
	return r
}
