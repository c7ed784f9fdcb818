// Command migrate times whole migrations through the binary, beside a script
// that shovels the messages out and back, and measures the binary's memory.
package main

import (
	"context"
	"flag"
	"fmt"
	"regexp"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

var (
	only   = flag.String("only", "", "run only the cases whose name matches this regular expression")
	rounds = flag.Int("rounds", 3, "turns that each rival gets")
	scale  = flag.Float64("scale", 1, "multiply the numbers of queues and messages by this, to try the suite out")
	ctx    = context.Background()
)

const memoryGoalMB = 200

func wanted(name string) bool { return regexp.MustCompile(*only).MatchString(name) }

func main() {
	flag.Parse()
	testbroker.ClearEnvironment()
	b := bench.Must(testbroker.Launch(testbroker.Options{Config: fmt.Sprintf("max_message_size = %d", 2*largestBody)}))
	defer b.Close()

	bench.Section("Classic to quorum, beside a shovel script")
	fleet := shapeOf(160, batch{100, kilobyte})
	compare(b, fleet, bench.Target[float64]{Goal: 2, Floor: 1})
	compare(b, shapeOf(12, batch{2000, 16 * kilobyte}), bench.Target[float64]{Goal: 1, Floor: 0.7})
	compare(b, shapeOf(1, batch{120_000, small}), bench.Target[float64]{Goal: 1, Floor: 0.7})
	fleet.bystander = true
	compare(b, fleet, bench.Target[float64]{Goal: 2, Floor: 1})

	bench.Section("Under light traffic")
	wait := bench.Target[time.Duration]{Goal: time.Second, Floor: 1500 * time.Millisecond}
	longestWait(b, classic, quorum, wait)
	longestWait(b, quorum, definition{queueType: "quorum", ttl: 24 * time.Hour}, wait)

	bench.Section("Four times the queues")
	growth(b, shapeOf(1000, batch{100, kilobyte}), shapeOf(250, batch{100, kilobyte}))

	bench.Section("Memory")
	// The broker's statistics are too old to show the large bodies.
	ambush := shapeOf(1, batch{3000, small}, batch{60, largestBody})
	memoryToMigrate(b, shapeOf(1, batch{1_000_000, small}))
	memoryToMigrate(b, ambush)
	memoryToReplaceExchange(b, shapeOf(40, batch{1000, 16 * kilobyte}))
	memoryToPeek(b, ambush)
}
