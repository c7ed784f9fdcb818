package main

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

// The pipe is as `2>&1 | head -1` leaves it: nobody reads either stream.
func TestARunOutlivesItsReader(t *testing.T) {
	t.Parallel()
	b := testbroker.Shared(t)
	vhost := b.VHostName(t)
	reader, writer, err := os.Pipe()
	check(t, err)
	check(t, reader.Close())
	defer writer.Close()

	exits := func(want int, ttl string, args ...string) {
		t.Helper()
		file := fmt.Sprintf("virtualHosts: [{name: %q, queues: [{name: jobs, ttl: %s, bindings: [in]}], exchanges: [{name: in}]}]", vhost, ttl)
		command := exec.Command("sprmq", append(args, "--verbose", "--topology", file)...)
		command.Env = append(os.Environ(), b.Environment()...)
		command.Stdout, command.Stderr = writer, writer
		if err := command.Run(); command.ProcessState.ExitCode() != want {
			t.Fatalf("%s: got %v, want exit code %d", args, err, want)
		}
	}
	exits(0, "1h", "apply")
	testbroker.Publish(t, b.Channel(t, vhost), "in", "jobs", make([]amqp.Publishing, 3)...)
	exits(2, "2h", "apply")
	exits(0, "2h", "apply", "--migrate")
	exits(0, "2h", "drift")
	if ready := testbroker.Ready(t, b.Channel(t, vhost), "jobs"); ready != 3 {
		t.Fatalf("the queue holds %d of 3 messages", ready)
	}
}
