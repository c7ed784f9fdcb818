package migrate

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/sleep"
)

// A broker that crashes just after making a quorum queue may not find it again: it saves its
// list of them only once that has rested. No call shows when, so all queues share one wait.
const (
	ripensAfter = 1200 * time.Millisecond
	// ripeAtLatest holds where declarations never rest.
	ripeAtLatest = 3200 * time.Millisecond
)

type ripening struct{ lastDeclared atomic.Pointer[time.Time] }

func (r *ripening) noteDeclaration() { r.lastDeclared.Store(new(time.Now())) }

// await returns once a quorum queue that was declared at a moment can be trusted with the only copy of a message.
func (r *ripening) await(ctx context.Context, declared time.Time) error {
	for !declared.IsZero() {
		wait := time.Until(declared.Add(ripensAfter))
		if last := r.lastDeclared.Load(); last != nil {
			wait = min(max(wait, time.Until(last.Add(ripensAfter))), time.Until(declared.Add(ripeAtLatest)))
		}
		if wait <= 0 {
			break
		}
		if err := sleep.For(ctx, wait); err != nil {
			return err
		}
	}
	return nil
}
