package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

func unreadPipe(t *testing.T) *os.File {
	t.Helper()
	reader, writer, err := os.Pipe()
	check(t, err)
	check(t, reader.Close())
	t.Cleanup(func() { check(t, writer.Close()) })
	return writer
}

func TestPrintingToAClosedPipeIsNoFault(t *testing.T) {
	t.Parallel()
	for _, args := range []string{"schema", "schema --output-file /dev/stdout", "help", "version", "--version", "completion bash"} {
		var complaint strings.Builder
		command := exec.Command("sprmq", strings.Fields(args)...)
		command.Stdout, command.Stderr = unreadPipe(t), &complaint
		if err := command.Run(); err != nil || complaint.Len() > 0 {
			t.Errorf("%s: %v: %s", args, err, &complaint)
		}
	}
}

// The pipe is as `2>&1 | head -1` leaves it: nobody reads either stream.
func TestARunOutlivesItsReader(t *testing.T) {
	t.Parallel()
	b := testbroker.Shared(t)
	vhost := b.VHostName(t)
	writer := unreadPipe(t)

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
