package broker

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
)

// lacksPlugin reports whether the broker is known to run without a plugin. It
// cannot tell for a user without the monitoring tag, or where statistics are off.
func (c *Client) lacksPlugin(ctx context.Context, plugin string) bool {
	// A broker has no statistics for its first five seconds, and for five more
	// its list of running applications is partial. The enabled plugins never are.
	const firstStatistics = 8 * time.Second
	ctx, cancel := context.WithTimeout(ctx, firstStatistics)
	defer cancel()
	for {
		var nodes []struct {
			Plugins []string `json:"enabled_plugins"`
		}
		content, err := c.call(ctx, http.MethodGet, c.address([]string{"nodes"})+"?columns=enabled_plugins", nil)
		if IsUnauthorized(err) {
			return false
		}
		if err == nil && json.Unmarshal(content, &nodes) == nil {
			for _, node := range nodes {
				if len(node.Plugins) > 0 {
					// Such as rabbitmq_shovel_management, which implies it, and rabbitmq_exchange_federation.
					return !slices.ContainsFunc(node.Plugins, func(name string) bool { return strings.Contains(name, strings.TrimPrefix(plugin, "rabbitmq")) })
				}
			}
		}
		if sleep.For(ctx, 250*time.Millisecond) != nil {
			return false
		}
	}
}
