//go:build e2e && linux

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// lockedDown gives the arguments of `podman run` for the image with nothing but variables.
func lockedDown(b *testbroker.Broker, settings ...string) []string {
	args := []string{"--read-only", "--read-only-tmpfs=false", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--network=host"}
	for _, variable := range b.Environment() {
		args = append(args, "--env", variable)
	}
	for _, setting := range settings {
		args = append(args, "--env", rmq.EnvPrefix+setting)
	}
	return append(args, image)
}

func TestImage(t *testing.T) {
	b := begin(t)
	facts := strings.Fields(run(t, "podman", "image", "inspect", "--format", `{{.Size}} {{.User}} {{index .Labels "org.opencontainers.image.version"}}`, image))
	t.Log("size, user and version:", facts)
	const distrolessBytes = 3e6 // more than the real base adds to its stand-in
	if size, err := strconv.Atoi(facts[0]); err != nil || size > 30e6-distrolessBytes || facts[1] != "65532:65532" || facts[2] != "e2e" {
		t.Error("want under 30 MB, 65532:65532 and e2e")
	}
	wantText(t, run(t, "podman", "run", "--rm", "--network=none", image, "--version"), "e2e")

	vhost := b.VHostName(t)
	step := func(user string, code int, want string, settings ...string) {
		t.Helper()
		args := append([]string{"run", "--rm", "--user", user}, lockedDown(b, append(settings, "TOPOLOGY="+shop(t, vhost))...)...)
		wantText(t, exits(t, code, exec.Command("podman", args...)), want)
	}
	step("65532", 1, "no mode")
	step("65532", 0, "Valid", "MODE=validate")
	step("65532", 5, "Drift", "MODE=drift")
	step("65532", 0, "created", "MODE=apply")
	step("65532", 0, "No drift", "MODE=drift")
	step("1000810000:0", 0, "No drift", "MODE=drift")

	channel := b.Channel(t, vhost)
	testbroker.Publish(t, channel, "orders", "order.placed.eu", amqp.Publishing{})
	step("65532", 4, "ALLOW_DESTRUCTIVE", "MODE=purge")
	before := testbroker.Ready(t, channel, "audit")
	step("65532", 0, "purged", "MODE=purge", "ALLOW_DESTRUCTIVE=true", "AUTO_APPROVE=true")
	if after := testbroker.Ready(t, channel, "audit"); before != 1 || after != 0 {
		t.Errorf("the queue held %d messages before the purge and %d after, want 1 and 0", before, after)
	}
	step("65532", 0, "deleted", "MODE=destroy", "ALLOW_DESTRUCTIVE=true", "AUTO_APPROVE=true")
	if holds(b, "vhosts", vhost) {
		t.Error("destroy left the vhost")
	}
}

// TestDetector is not parallel, because it kills the shared broker. That also proves the test broker's container path.
func TestDetector(t *testing.T) {
	go buildImage() //nolint:errcheck // read below, once the broker has booted beside it
	b := testbroker.Shared(t)
	must(t, buildImage())
	wantText(t, run(t, "podman", "ps", "--format", "{{.Image}}"), "rabbitmq:"+b.Version+"-management")

	messages := make(chan string, 100)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		messages <- string(body)
	}))
	defer webhook.Close()
	wantMessage := func(parts ...string) {
		t.Helper()
		select {
		case message := <-messages:
			wantText(t, message, parts...)
		case <-time.After(time.Minute):
			t.Fatalf("no message with %q", parts)
		}
	}

	vhost, port := b.VHostName(t), freePort(t)
	topology := "TOPOLOGY=" + shop(t, vhost)
	apply := append([]string{"run", "--rm"}, lockedDown(b, topology, "MODE=apply")...)
	run(t, "podman", apply...)
	detector := detach(t, lockedDown(b, topology, "MODE=drift", "TIMEOUT=1s",
		"SCHEDULE=CRON_TZ=Asia/Tokyo @every 1s", "LISTEN=127.0.0.1:"+port, "WEBHOOK_URL="+webhook.URL)...)
	awaitPage(t, port, "/metrics", "\nsprmq_drift 0")

	b.API(t, http.MethodDelete, testbroker.Path("queues", vhost, "audit"), "")
	awaitPage(t, port, "/metrics", "\nsprmq_drift 1")
	wantMessage("Drift was found", "queue audit")

	must(t, b.Kill())
	if page := awaitPage(t, port, "/metrics", "\nsprmq_check_success 0"); strings.Contains(page, "\nsprmq_drift") {
		t.Errorf("the broker is down, yet drift has a value:\n%s", page)
	}
	wantMessage("The check failed")
	must(t, b.Restart())
	wantMessage("Drift was found", "queue audit")
	vhosts, err := b.Control("list_vhosts")
	must(t, err)
	wantText(t, vhosts, vhost)

	run(t, "podman", "kill", "--signal", "TERM", detector)
	wantExit(t, detector, "0")
}

func TestGitLabJob(t *testing.T) {
	b := begin(t)
	type job struct {
		Script    []string
		Variables map[string]string
	}
	jobs := decode[map[string]job](t, read(t, "samples/gitlab/gitlab-ci.yml"))
	project, vhost := t.TempDir(), b.VHostName(t)
	write(t, filepath.Join(project, "topology", "shop.yaml"), shop(t, vhost))
	for _, name := range []string{"topology-plan", "topology-apply"} {
		// podman takes the place of the docker command, which this machine need not have.
		script := exec.Command("sh", "-ec", "docker() { podman \"$@\"; }\n"+strings.Join(jobs[".sprmq"].Script, "\n"))
		with(script, b.Environment()...)
		with(script, "CI_PROJECT_DIR="+project, "SPRMQ_IMAGE="+image, rmq.EnvPrefix+"MANAGEMENT_URL="+peerURL(b))
		for variable, value := range jobs[name].Variables {
			with(script, variable+"="+value)
		}
		exits(t, 0, script)
		if made := holds(b, "queues", vhost, "audit"); made != (name == "topology-apply") {
			t.Errorf("after %s the queue exists: %v", name, made)
		}
	}
}

func TestCompose(t *testing.T) {
	begin(t)
	port := freePort(t)
	compose := func(args ...string) string {
		command := exec.Command("docker-compose", append([]string{"--file", "samples/compose/compose.yaml"}, args...)...)
		return exits(t, 0, with(command, "SPRMQ_IMAGE="+image, "METRICS_PORT="+port, "MANAGEMENT_PORT="+freePort(t)))
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(compose("logs"))
		}
		compose("down", "--timeout", "0")
	})
	compose("up", "--detach", "--no-build", "--pull", "never")
	awaitPage(t, port, "/metrics", "\nsprmq_drift 0")
}
