package broker

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
)

// LacksPlugin reports whether the broker is known to run without a plugin. It
// cannot tell for a user without the monitoring tag, or where statistics are off.
func (c *Client) LacksPlugin(ctx context.Context, plugin string) bool {
	var nodes []struct{ Applications []struct{ Name string } }
	content, err := c.call(ctx, http.MethodGet, c.address([]string{"nodes"})+"?columns=applications", nil)
	if err != nil || json.Unmarshal(content, &nodes) != nil {
		return false
	}
	known := false
	for _, node := range nodes {
		for _, application := range node.Applications {
			// From 4.2, federation also comes as rabbitmq_exchange_federation and rabbitmq_queue_federation.
			if known = true; strings.HasSuffix(application.Name, strings.TrimPrefix(plugin, "rabbitmq")) {
				return false
			}
		}
	}
	return known
}
