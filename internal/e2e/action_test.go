//go:build e2e && linux

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

// workspace is a repository that holds sprmq, a topology and every workflow.
// The samples use the sprmq beside them, and their gh prints its arguments.
func workspace(t *testing.T, vhost string) (dir string) {
	dir = t.TempDir()
	run(t, "sh", "-ec", `
		cp -a Dockerfile .dockerignore action.yml go.mod go.sum actions cmd internal reconcile runtime .github "$0"
		cp internal/e2e/testdata/action.yml "$0/.github/workflows/"
		for sample in samples/github/*.yml; do
			sed -E 's,uses: your-org/sprmq/?(.*)@v1,uses: ./\1,; s,run: gh ,run: echo gh ,' "$sample" >"$0/.github/workflows/${sample##*/}"
		done
		cd "$0"
		git init --quiet --initial-branch main
		git -c user.name=e2e -c user.email=e2e@example.com commit --quiet --allow-empty --message e2e`, dir)
	write(t, filepath.Join(dir, "topology", "shop.yaml"), shop(t, vhost))
	write(t, filepath.Join(dir, "broken.yaml"), "virtualHosts:\n  - name: shop\n    queus: []\n")
	return dir
}

func TestWorkflowsPassActionlint(t *testing.T) {
	t.Parallel()
	samples, _ := filepath.Glob("samples/github/*.yml")
	run(t, "actionlint", samples...)
	lint := exec.Command("actionlint") // here it also knows the Action's inputs and outputs
	lint.Dir = workspace(t, "shop")
	exits(t, 0, lint)
}

func TestAction(t *testing.T) {
	b := begin(t)
	vhost, home := b.VHostName(t), t.TempDir()
	dir := workspace(t, vhost)
	act := func(code int, event, workflow string) string {
		t.Helper()
		command := exec.Command("act", event, "--workflows", ".github/workflows/"+workflow, "--platform", "ubuntu-latest=-self-hosted",
			"--pull=false", "--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-",
			"--container-options", "--volume "+home+":"+home, // where act keeps GITHUB_OUTPUT
			"--var", "RABBITMQ_MANAGEMENT_URL="+peerURL(b), "--var", "RABBITMQ_USERNAME="+testbroker.Username,
			"--secret", "RABBITMQ_PASSWORD="+testbroker.Password, "--secret", "GITHUB_TOKEN=none")
		command.Dir = dir
		log := exits(t, code, with(command, "HOME="+home, "XDG_CACHE_HOME="+home, "XDG_CONFIG_HOME="+home, "ACT_DISABLE_VERSION_CHECK=1"))
		if strings.Contains(log, testbroker.Password) {
			t.Errorf("the password is in the log:\n%s", log)
		}
		return log
	}
	wantText(t, act(0, "push", "action.yml"), "::error file=broken.yaml,line=3,col=5", "```mermaid", "created", "purged", "deleted")
	if holds(b, "vhosts", vhost) {
		t.Fatal("the destroy preset left the vhost")
	}
	wantText(t, act(0, "pull_request", "plan.yml"), "--body ### sprmq plan")
	wantText(t, act(1, "schedule", "drift.yml"), "Drift: ")
	act(0, "push", "apply.yml")
	if !holds(b, "queues", vhost, "billing") {
		t.Error("the apply workflow made no queue")
	}
}
