//go:build e2e && linux

// Package clients migrates a queue with the binary while real client libraries use it. ../run.sh installs them.
package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

const sources = "../testdata/clients"

// installed holds Python, Node.js and their libraries.
var installed = os.Getenv("SPRMQ_E2E_CLIENTS")

func TestMain(m *testing.M) {
	if installed == "" {
		fmt.Fprintln(os.Stderr, "run these tests with: make e2e-clients")
		os.Exit(1)
	}
	testbroker.Main(m)
}

// rig is what all cases share.
type rig struct {
	broker *testbroker.Broker
	// built holds the binary and the Java classes.
	built string
}

func newRig(t *testing.T) rig {
	// The tests of the image list the engine's containers, and expect only their own.
	t.Setenv("SPRMQ_BROKER", "local")
	r := rig{broker: testbroker.Start(t, testbroker.Options{}), built: t.TempDir()}
	for _, build := range []*exec.Cmd{
		exec.Command("go", "build", "-o", r.built, "../../../cmd/sprmq"),
		exec.Command("javac", "-cp", r.classPath(), "-d", r.built, filepath.Join(sources, "Worker.java")),
	} {
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", build, err, output)
		}
	}
	return r
}

func (r rig) classPath() string {
	return r.built + ":/usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-simple.jar"
}

func python(args ...string) []string {
	return append([]string{filepath.Join(installed, "bin", "python"), "-B"}, args...)
}

func node(args ...string) []string {
	return append([]string{filepath.Join(installed, "bin", "node")}, args...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
