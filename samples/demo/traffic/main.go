// Command traffic runs another command while it publishes numbered messages to
// the shop's audit queue, and then counts what became of them.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

const (
	backlog    = 20_000
	publishers = 4
)

// count is message N of one publisher. Publisher 0 made the backlog.
type count struct{ Publisher, N int }

func main() {
	ctx := context.Background()
	client, err := rmq.ConnectWith(ctx, rmq.Config{VHost: "shop"})
	check(err)
	defer client.Close(ctx)
	stock, err := rmq.NewPublisher[count](ctx, client, rmq.Route{Exchange: "orders", Key: "stock.counted"})
	check(err)
	waiting := make([]count, backlog)
	for n := range waiting {
		waiting[n].N = n
	}
	check(stock.PublishBatch(ctx, waiting))
	fmt.Printf("%d messages wait in audit, and %d publishers keep going\n", backlog, publishers)

	var live atomic.Int64
	var over atomic.Bool
	var publishing sync.WaitGroup
	for publisher := 1; publisher <= publishers; publisher++ {
		publishing.Go(func() {
			for n := 0; !over.Load(); n++ {
				check(stock.Publish(ctx, count{publisher, n}))
				live.Add(1)
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	command := exec.Command(os.Args[1], os.Args[2:]...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	check(command.Run())
	over.Store(true)
	publishing.Wait()
	check(stock.Publish(ctx, count{Publisher: -1})) // marks the end
	tally(ctx, client, backlog+int(live.Load()))
}

func tally(ctx context.Context, client *rmq.Client, confirmed int) {
	ctx, done := context.WithTimeout(ctx, time.Minute)
	defer done()
	seen, highest, doubled, late := map[count]bool{}, map[int]int{}, 0, 0
	check(client.Subscribe(ctx, rmq.Subscription{Queue: "audit", GiveUp: rmq.Discarded}, rmq.Typed(func(_ context.Context, m rmq.Message[count]) error {
		switch c := m.Body; {
		case m.Key != "stock.counted":
		case c.Publisher < 0:
			done()
		case seen[c]:
			doubled++
		default:
			if seen[c] = true; c.N < highest[c.Publisher] {
				late++
			}
			highest[c.Publisher] = max(highest[c.Publisher], c.N)
		}
		return nil
	})))
	fmt.Printf("%d confirmed, %d received: %d lost, %d duplicated, %d out of order\n", confirmed, len(seen), confirmed-len(seen), doubled, late)
	if len(seen) != confirmed || doubled > 0 {
		log.Panic("the counts do not add up")
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
