//go:build e2e && linux

package e2e

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

func TestInstall(t *testing.T) {
	checkout, err := filepath.Abs(".")
	must(t, err)
	for name, install := range map[string]string{
		"archive": `VERSION=e2e TARGETS=linux/` + runtime.GOARCH + ` bash "$0/internal/dist.sh" "$PWD"
			sha256sum --check checksums.txt
			mkdir bin && tar -xzf sprmq_e2e_linux_*.tar.gz -C bin --strip-components 1`,
		"git": `git clone --quiet --upload-pack 'git -c safe.directory="*" upload-pack' "file://$0" sprmq
			cd sprmq && CGO_ENABLED=0 GOBIN="$OLDPWD/bin" go install -trimpath ./cmd/sprmq`,
	} {
		t.Run(name, func(t *testing.T) {
			b, dir := begin(t), t.TempDir()
			vhost := b.VHostName(t)
			write(t, filepath.Join(dir, "shop.yaml"), shop(t, vhost))
			script := exec.Command("bash", "-ec", install+"\ncd \"$1\"\nbin/sprmq apply -f shop.yaml\nbin/sprmq drift -f shop.yaml", checkout, dir)
			script.Dir = dir
			wantText(t, exits(t, 0, with(script, b.Environment()...)), "created", "No drift")
			if !holds(b, "queues", vhost, "billing") {
				t.Error("apply made no queue")
			}
		})
	}
}
