//go:build e2e && linux

package clients

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// report is what a run prints as JSON.
type report struct {
	Error string
	Plans []topology.Plan
}

// sprmq runs the binary, and ends the test unless it exits with code.
func (r rig) sprmq(t *testing.T, code int, mode, file string, settings ...string) report {
	t.Helper()
	command := exec.Command(filepath.Join(r.built, "sprmq"), mode)
	command.Env = r.broker.Environment()
	for _, setting := range slices.Concat(settings, []string{"OUTPUT=json", "TOPOLOGY=" + file}) {
		command.Env = append(command.Env, rmq.EnvPrefix+setting)
	}
	var log bytes.Buffer
	command.Stderr = &log
	output, err := command.Output()
	if command.ProcessState.ExitCode() != code {
		t.Fatalf("%s with %s: got %v, want exit %d\n%s%s", mode, settings, err, code, &log, output)
	}
	var result report
	must(t, json.Unmarshal(output, &result))
	return result
}

// replacement is the change that migrates the queue.
func (r report) replacement(t *testing.T) topology.Change {
	t.Helper()
	for _, change := range r.Plans[0].Changes {
		if change.Migration != nil {
			return change
		}
	}
	t.Fatalf("no migration in %+v", r)
	return topology.Change{}
}

// consumer is the one connection that the report shows on the queue.
func (r report) consumer(t *testing.T) topology.Consumer {
	t.Helper()
	consumers := r.replacement(t).Migration.Consumers
	if len(consumers) != 1 {
		t.Fatalf("got consumers %#v, want one", consumers)
	}
	return consumers[0]
}
