//go:build e2e && linux

package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

// process is a running client program. It prints "handled N" before it
// acknowledges message N, and "confirmed N" once the broker has taken it.
type process struct {
	t     *testing.T
	log   string
	ended chan struct{}
	stop  func()
}

func start(t *testing.T, argv []string, variables ...string) *process {
	t.Helper()
	p := &process{t: t, log: filepath.Join(t.TempDir(), "log"), ended: make(chan struct{})}
	log, err := os.Create(p.log)
	must(t, err)
	defer log.Close()
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env = sources, append(os.Environ(), variables...)
	command.Stdout, command.Stderr = log, log
	// A group of its own lets one signal end Celery's children too.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	must(t, command.Start())
	go func() {
		_ = command.Wait()
		close(p.ended)
	}()
	p.stop = sync.OnceFunc(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		<-p.ended
	})
	t.Cleanup(func() {
		p.stop()
		if t.Failed() {
			t.Logf("%s printed:\n%s", command, p.output())
		}
	})
	return p
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) output() string {
	content, err := os.ReadFile(p.log)
	must(p.t, err)
	return string(content)
}

func (p *process) awaitOutput(part string) {
	p.t.Helper()
	testbroker.Eventually(p.t, "the client prints "+part, func() bool { return strings.Contains(p.output(), part) })
}

func (p *process) handled() []string   { return p.numbers("handled ") }
func (p *process) confirmed() []string { return p.numbers("confirmed ") }

func (p *process) numbers(prefix string) (numbers []string) {
	for line := range strings.Lines(p.output()) {
		number, found := strings.CutPrefix(line, prefix)
		number, complete := strings.CutSuffix(number, "\n")
		if found && complete {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
