//go:build e2e && linux

// Package e2e runs sprmq in each form that users deploy. run.sh gives it a container engine and its tools.
package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

// image is the name that the Kubernetes samples give.
const image = "registry.example.com/sprmq:v1"

func TestMain(m *testing.M) {
	if os.Getenv("SPRMQ_E2E") == "" {
		fmt.Fprintln(os.Stderr, "run these tests with: make e2e")
		os.Exit(1)
	}
	if err := os.Chdir("../.."); err != nil {
		panic(err)
	}
	testbroker.Main(m)
}

// buildImage also builds the Action's stage, whose layers act then finds: it cannot mount a toolchain itself.
var buildImage = sync.OnceValue(func() error {
	output, err := exec.Command("sh", "-ec", `
		build() {
			podman build --quiet --pull=never --network none --format docker --layers "$@" \
				-v "$(go env GOROOT):/usr/local/go:ro" -v "$(go env GOMODCACHE):/go/modules:ro" -v "$(go env GOCACHE):/go/cache" .
		}
		build --tag action
		build --tag "$0" --target image --build-arg VERSION=e2e`, image).CombinedOutput()
	if err != nil {
		return fmt.Errorf("build the image: %w\n%s", err, output)
	}
	return nil
})

// begin waits for the image, and for the shared broker, which runs in a container.
func begin(t *testing.T) *testbroker.Broker {
	t.Helper()
	t.Parallel()
	b := testbroker.Shared(t)
	must(t, buildImage())
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// exits runs command, and returns all that it printed.
func exits(t *testing.T, code int, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || command.ProcessState.ExitCode() != code {
		t.Fatalf("%s: got %v, want exit %d\n%s", command, err, code, output)
	}
	return string(output)
}

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	return strings.TrimSpace(exits(t, 0, exec.Command(name, args...)))
}

// with gives command more variables.
func with(command *exec.Cmd, variables ...string) *exec.Cmd {
	command.Env = append(command.Environ(), variables...)
	return command
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

// write makes a file that any uid can read.
func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// shop is the sample topology in a vhost of the test's own.
func shop(t *testing.T, vhost string) string {
	t.Helper()
	return strings.Replace(read(t, "samples/shop.yaml"), "name: shop", "name: "+vhost, 1)
}

// peerURL is the management API as another container reaches it.
func peerURL(b *testbroker.Broker) string {
	host, _, _ := net.SplitHostPort(b.PeerAddress)
	return "http://" + net.JoinHostPort(host, strconv.Itoa(b.ManagementPort))
}

func holds(b *testbroker.Broker, path ...string) bool {
	_, err := b.Call(http.MethodGet, testbroker.Path(path...), "")
	return err == nil
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// awaitPage returns a page on loopback once it holds part.
func awaitPage(t *testing.T, port, path, part string) (page string) {
	t.Helper()
	testbroker.Eventually(t, fmt.Sprintf("%s holds %q", path, part), func() bool {
		response, err := http.Get("http://127.0.0.1:" + port + path)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		content, _ := io.ReadAll(response.Body)
		page = string(content)
		return strings.Contains(page, part)
	})
	return page
}

// detach starts a container that ends with the test.
func detach(t *testing.T, args ...string) (id string) {
	t.Helper()
	id = run(t, "podman", append([]string{"run", "--detach"}, args...)...)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(run(t, "podman", "logs", id))
		}
		run(t, "podman", "rm", "--force", "--time", "0", id)
	})
	return id
}

func wantExit(t *testing.T, id, code string) {
	t.Helper()
	if got := run(t, "podman", "wait", id); got != code {
		t.Fatalf("the container ended with %s, want %s", got, code)
	}
}
