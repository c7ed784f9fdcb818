package broker

import (
	"context"
	"hash/crc32"
	"net/http"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// By default a replicated queue's leader is the node that was asked to declare
// it, so one apply would put every leader on one node. The argument
// x-queue-leader-locator would spread them, but then every client that declares
// the queue would have to repeat it. Naming the node over HTTP leaves no trace.

func (o Operation) makesReplicas() bool {
	queue, ok := o.Object.(*topology.Queue)
	return ok && o.Action == topology.Create && queue.Type != topology.Classic && !o.needsAMQP()
}

// runningNodes reads the vhost list, which any user may, unlike the node list. It is empty where it cannot tell.
func (c *Client) runningNodes(ctx context.Context) (nodes []string) {
	var vhosts []topology.Table
	if c.Get(ctx, []string{"vhosts"}, "&columns=cluster_state", &vhosts) != nil {
		return nil
	}
	for _, vhost := range vhosts {
		for node, state := range vhost.Table("cluster_state") {
			if state == topology.Text("running") {
				nodes = append(nodes, node)
			}
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// leaderFor is empty where there is no choice to make. It goes by the name, so that racing runs agree.
func (w *writer) leaderFor(operation Operation) string {
	if len(w.nodes) < 2 || !operation.makesReplicas() {
		return ""
	}
	return w.nodes[crc32.ChecksumIEEE([]byte(operation.Object.Ref().Name))%uint32(len(w.nodes))]
}

func (c *Client) declareOn(ctx context.Context, node string, queue *topology.Queue) error {
	return c.send(ctx, http.MethodPut, []string{"queues", queue.VHost, queue.Name}, topology.Table{
		"node": topology.Text(node), "durable": topology.Bool(queue.Durable), "arguments": queue.DeclareArguments(),
	})
}
