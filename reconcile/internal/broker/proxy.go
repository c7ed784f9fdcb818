package broker

import (
	"context"
	"errors"
	"net/http"
	"sync"
)

// A proxy that decodes %2F turns a call about the vhost "/", or about a name
// with a slash, into a call about something else: a list of every vhost, or the deletion of another queue.
var errRewritten = errors.New("a proxy before the management API rewrites its paths; have it pass %2F on as it is " +
	"(in nginx, write proxy_pass with no slash or path after the host), or point MANAGEMENT_URL past it")

// slashProbe finds such a proxy once for each Client.
type slashProbe struct {
	mutex   sync.Mutex
	settled bool
	verdict error
}

// checkSlashes asks for a path that exists only if its %2F is decoded on the way.
func (c *Client) checkSlashes(ctx context.Context) error {
	c.slashes.mutex.Lock()
	defer c.slashes.mutex.Unlock()
	if c.slashes.settled {
		return c.slashes.verdict
	}
	_, err := c.retrying(ctx, http.MethodGet, c.address([]string{"whoami/"}), nil)
	answer, answered := errors.AsType[*APIError](err)
	switch {
	case err == nil:
		c.slashes.settled, c.slashes.verdict = true, errRewritten
	case answered && answer.Status == http.StatusUnauthorized: // the call itself will say so
	case answered && answer.Status < http.StatusInternalServerError:
		c.slashes.settled = true
	default:
		return err
	}
	return c.slashes.verdict
}
