package broker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/names"
	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// LockPoll is how often a run looks whether the lock is free.
const LockPoll = 250 * time.Millisecond

// AwaitUnlocked returns once nobody holds the lock of vhost. It needs neither AMQP nor any permission.
func (c *Client) AwaitUnlocked(ctx context.Context, vhost string) error {
	const sayEvery = 120
	for round := 0; ; round++ {
		if err := c.Get(ctx, []string{"queues", vhost, names.MigrationLock}, "", &struct{}{}); IsNotFound(err) {
			return nil
		} else if err != nil {
			return fmt.Errorf("look for the migration lock: %w", err)
		}
		if round%sayEvery == 0 {
			c.options.Logger.Info("waiting for another run's migration or deletion to end", "vhost", vhost, "lock", names.MigrationLock)
		}
		if err := sleep.For(ctx, LockPoll); err != nil {
			return err
		}
	}
}

// leaseTime is how long the lock outlives a run that is killed while it deletes.
const leaseTime = 15 * time.Second

// Lease takes the lock of vhost for a deletion, which must work without AMQP. In place of a migration's
// exclusive queue it declares one that expires, with a random argument that no other run's declaration matches.
//
// A user who may not declare it, or a vhost that is full, only waits until nobody else holds it. Then held is false.
func (c *Client) Lease(ctx context.Context, vhost string) (release func(), held bool, err error) {
	lock := &topology.Queue{
		Meta: topology.Meta{VHost: vhost}, Name: names.MigrationLock, Type: topology.Classic, Durable: true,
		Arguments: topology.Table{topology.ArgExpires: topology.Int(leaseTime.Milliseconds()), topology.ArgMaxLengthBytes: topology.Int(rand.Int64N(1 << 50))},
	}
	declare := Operation{Action: topology.Create, Object: lock}
	for {
		err := c.overHTTP(ctx, declare)
		if err == nil {
			break
		}
		refusal, refused := errors.AsType[*APIError](err)
		if !refused {
			return nil, false, fmt.Errorf("take the lock of vhost %s: %w", topology.Show(vhost), err)
		}
		taken := strings.Contains(refusal.Reason, "inequivalent") || strings.Contains(refusal.Reason, "exclusive")
		if err := c.AwaitUnlocked(ctx, vhost); err != nil || !taken {
			return func() {}, false, err
		}
	}
	ended, renewing := make(chan struct{}), make(chan struct{})
	ctx = context.WithoutCancel(ctx)
	go func() {
		defer close(renewing)
		for {
			select {
			case <-ended:
				return
			case <-time.After(leaseTime / 3):
				_ = c.briefly(ctx, declare) // the next attempt is still in time
			}
		}
	}()
	return func() {
		close(ended)
		<-renewing
		_ = c.briefly(ctx, Operation{Action: topology.Delete, Object: lock}) // or else it expires
	}, true, nil
}

func (c *Client) briefly(ctx context.Context, operation Operation) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTime/3)
	defer cancel()
	return c.overHTTP(ctx, operation)
}
