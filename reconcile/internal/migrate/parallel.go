package migrate

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
)

// each runs step on all items side by side, lets all end, and returns the first failure.
// To stop one for another's failure would leave its gate shut.
func each[T any](ctx context.Context, items []T, step func(T, context.Context) error) error {
	return eachOf(ctx, items, inProgressAtMost, step)
}

// eachOf is each with at most limit at once.
func eachOf[T any](ctx context.Context, items []T, limit int, step func(T, context.Context) error) error {
	failures := make([]error, len(items))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(len(items), limit) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				failures[i] = step(items[i], ctx)
			}
		})
	}
	workers.Wait()
	for _, failure := range failures { // a refusal promises that nothing is left half done, so any other failure outranks it
		if failure != nil && !IsRefusal(failure) {
			return failure
		}
	}
	return cmp.Or(failures...)
}

// task is work that runs beside its caller.
type task struct {
	done chan struct{}
	err  error
}

func inBackground(work func() error) *task {
	t := &task{done: make(chan struct{})}
	go func() {
		defer close(t.done)
		t.err = work()
	}()
	return t
}

func (t *task) wait() error {
	<-t.done
	return t.err
}
