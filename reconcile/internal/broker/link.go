package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
)

// promptly is how long Auto waits for the AMQP port, which a pipeline's firewall often drops in silence.
const promptly = 2 * time.Second

var errOtherBroker = errors.New("the AMQP port leads to another broker than the management URL")

// links holds one AMQP connection for each vhost, and what is known of the AMQP port.
type links struct {
	mutex   sync.Mutex
	byVHost map[string]func() (*link, error)
	opened  []*link
	// cluster is the name that the management API last gave.
	cluster atomic.Pointer[string]

	proof    sync.Once
	disproof error
	proven   atomic.Bool
	// unusable is set once the port has failed, so that the other vhosts need not find out again.
	unusable atomic.Pointer[error]
}

// link is a connection and its idle channels.
type link struct {
	conn *amqp.Connection
	idle chan *amqp.Channel
}

func (l *links) close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var closing sync.WaitGroup
	for _, link := range l.opened {
		closing.Go(link.close)
	}
	closing.Wait()
	l.byVHost, l.opened = nil, nil
}

func (l *link) close() { _ = l.conn.CloseDeadline(time.Now().Add(time.Second)) }

// readLink writes nothing, so short of an earlier proof it goes by the cluster's
// name. The nodes of a cluster that was never named each give their own.
func (c *Client) readLink(ctx context.Context, vhost string) (*link, error) {
	opened, err := c.linkTo(ctx, vhost)
	if err != nil {
		return nil, err
	}
	if name := c.links.cluster.Load(); !c.links.proven.Load() && (name == nil || opened.conn.Properties["cluster_name"] != *name) {
		return nil, errOtherBroker
	}
	return opened, nil
}

func (c *Client) linkTo(ctx context.Context, vhost string) (*link, error) {
	if err := c.links.unusable.Load(); err != nil {
		return nil, *err
	}
	c.links.mutex.Lock()
	if c.links.byVHost == nil {
		c.links.byVHost = map[string]func() (*link, error){}
	}
	open := c.links.byVHost[vhost]
	if open == nil {
		open = sync.OnceValues(func() (*link, error) { return c.openLink(ctx, vhost) })
		c.links.byVHost[vhost] = open
	}
	c.links.mutex.Unlock()
	return open()
}

func (c *Client) openLink(ctx context.Context, vhost string) (*link, error) {
	if c.options.Transport == HTTP {
		return nil, errors.New("TRANSPORT is http")
	}
	if c.options.Transport == Auto {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, promptly)
		defer cancel()
	}
	conn, err := c.dial(ctx, vhost)
	if err != nil {
		if _, refused := errors.AsType[*amqp.Error](err); !refused { // a refusal holds for this vhost alone
			c.links.unusable.Store(&err)
		}
		return nil, err
	}
	opened := &link{conn, make(chan *amqp.Channel, amqpChannels)}
	c.links.mutex.Lock()
	defer c.links.mutex.Unlock()
	c.links.opened = append(c.links.opened, opened)
	return opened, nil
}

func (c *Client) dial(ctx context.Context, vhost string) (*amqp.Connection, error) {
	endpoint := c.endpoint
	endpoint.VHost = vhost
	return endpoint.Dial(ctx)
}

// writeLink is proven to lead to the broker behind the management URL.
func (c *Client) writeLink(ctx context.Context, vhost string) (*link, error) {
	opened, err := c.linkTo(ctx, vhost)
	if err != nil {
		return nil, err
	}
	c.links.proof.Do(func() { c.links.disproof = c.prove(ctx, opened.conn, vhost) })
	return opened, c.links.disproof
}

// Dial opens a connection for the caller to own, proven to lead to the broker behind the management URL.
func (c *Client) Dial(ctx context.Context, vhost string) (*amqp.Connection, error) {
	conn, err := c.dial(ctx, vhost)
	if err != nil {
		return nil, err
	}
	if err := c.prove(ctx, conn, vhost); err != nil {
		(&link{conn: conn}).close()
		return nil, err
	}
	return conn, nil
}

// prove looks over HTTP for a queue that only this connection can have made.
func (c *Client) prove(ctx context.Context, conn *amqp.Connection, vhost string) error {
	opened := &link{conn: conn}
	return opened.use(ctx, func(channel *amqp.Channel) error {
		marker, err := channel.QueueDeclare("", false, false, true, false, amqp.Table{"x-queue-type": "classic"})
		if err != nil {
			return fmt.Errorf("cannot tell which broker the AMQP port leads to: %w", err)
		}
		// Another node of a cluster may learn of the queue a moment later.
		for attempt := 0; ; attempt++ {
			if err = c.Get(ctx, []string{"queues", vhost, marker.Name}, "", &struct{}{}); !IsNotFound(err) || attempt == 2 {
				break
			}
			_ = sleep.For(ctx, backOff(attempt))
		}
		if IsNotFound(err) {
			err = errOtherBroker
		}
		if err == nil {
			c.links.proven.Store(true)
		}
		_, deleteErr := channel.QueueDelete(marker.Name, false, false, false)
		return errors.Join(err, deleteErr)
	})
}

// use lends work a channel of its own. The library's calls take no context,
// so the end of ctx, or a call that hangs, closes the connection under them.
func (l *link) use(ctx context.Context, work func(*amqp.Channel) error) (err error) {
	const hung = 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, hung)
	defer cancel()
	defer context.AfterFunc(ctx, l.close)()

	var channel *amqp.Channel
	select {
	case channel = <-l.idle:
	default:
		if channel, err = l.conn.Channel(); err != nil {
			return err
		}
	}
	if err = work(channel); !channel.IsClosed() {
		select {
		case l.idle <- channel:
		default:
			_ = channel.Close()
		}
	}
	return err
}

// refusal reports whether the broker turned one call down, as opposed to the connection failing.
func refusal(err error) bool {
	failure, ok := errors.AsType[*amqp.Error](err)
	return ok && failure.Server && failure.Recover
}
