package testbroker

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// supervisor outlives this process just long enough to clean up: its input
// closes however this process ends. Each line on that input is an order.
const supervisor = `
trap '' INT TERM HUP
epmd >/dev/null 2>&1 </dev/null & epmd=$!
stop() {
	if [ -n "$server" ]; then kill -9 "$server"; wait "$server"; fi 2>/dev/null
	server=
}
while read -r order; do
	stop
	if [ "$order" = start ]; then
		rabbitmq-server >"$HOME/server.log" 2>&1 </dev/null & server=$!
	fi
	echo done
done
stop
kill -9 "$epmd" 2>/dev/null
rm -rf "$HOME"
`

// process runs a locally installed server.
type process struct {
	dir     string
	env     []string
	shell   *exec.Cmd
	orders  io.WriteCloser
	replies io.Reader
}

// newProcess takes the port of the cluster's name server, or 0 for one of its own.
func newProcess(b *Broker, options Options, namesPort int) (node, error) {
	path, err := serverPath(b.Version)
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	options.Config += "\ndistribution.listener.interface = 127.0.0.1"
	if err := b.writeConfig(options, "127.0.0.1", b.dir); err != nil {
		return nil, err
	}
	p := &process{dir: b.dir, shell: exec.Command("sh", "-c", supervisor)}
	p.env = append(serverEnvironment(b.dir),
		"PATH="+path, "HOME="+b.dir, "LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+strconv.Itoa(cmp.Or(namesPort, ports[0])),
		"RABBITMQ_NODENAME="+b.NodeName(), "RABBITMQ_DIST_PORT="+strconv.Itoa(ports[1]),
		"RABBITMQ_MNESIA_BASE="+b.dir+"/data", "RABBITMQ_LOG_BASE="+b.dir+"/log", "RABBITMQ_PID_FILE="+b.dir+"/pid",
		"RUNNING_UNDER_SYSTEMD=true", // makes the start script become the server, so one kill ends it
	)
	p.shell.Env, p.shell.Dir = p.env, b.dir
	if p.orders, err = p.shell.StdinPipe(); err != nil {
		return nil, err
	}
	if p.replies, err = p.shell.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := p.shell.Start(); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) order(word string) error {
	if _, err := fmt.Fprintln(p.orders, word); err != nil {
		return err
	}
	_, err := io.ReadFull(p.replies, make([]byte, len("done\n")))
	return err
}

func (p *process) start() error {
	_ = os.Remove(filepath.Join(p.dir, "server.log"))
	return p.order("start")
}

func (p *process) kill() error { return p.order("kill") }

func (p *process) control(args ...string) (string, error) {
	command := exec.Command("sh", append([]string{"-c", `exec rabbitmqctl "$@"`, "sh"}, args...)...)
	command.Env = p.env
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("rabbitmqctl %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return string(output), nil
}

func (p *process) logs() string {
	content, _ := os.ReadFile(filepath.Join(p.dir, "server.log"))
	return string(content)
}

func (p *process) remove() {
	_ = p.orders.Close()
	_ = p.shell.Wait()
}

// serverPath returns a PATH that holds the server, and installs it in the
// user's cache where micromamba is present.
func serverPath(version string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "sprmq", "rabbitmq-"+version)
	scripts := filepath.Join(prefix, "lib", "rabbitmq", "sbin")
	path := strings.Join([]string{scripts, filepath.Join(prefix, "bin"), os.Getenv("PATH")}, string(os.PathListSeparator))
	if _, err := os.Stat(prefix + ".installed"); err == nil {
		return path, nil
	}
	if _, err := exec.LookPath("micromamba"); err == nil {
		return path, install(prefix, version)
	}
	if _, err := exec.LookPath("rabbitmq-server"); err == nil && version == defaultVersion {
		return os.Getenv("PATH"), nil
	}
	return "", fmt.Errorf("no way to run RabbitMQ %s: start a Docker engine, or install micromamba "+
		"(https://mamba.readthedocs.io), or put rabbitmq-server 3.13 or later on PATH", version)
}

// install takes a folder as its lock, because test packages start side by side.
func install(prefix, version string) error {
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return err
	}
	for deadline := time.Now().Add(bootTimeout); os.Mkdir(prefix+".lock", 0o755) != nil && time.Now().Before(deadline); {
		time.Sleep(time.Second)
	}
	defer os.Remove(prefix + ".lock")
	if _, err := os.Stat(prefix + ".installed"); err == nil {
		return nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	output, err := exec.Command("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge", "rabbitmq-server="+version).CombinedOutput()
	if err != nil {
		return fmt.Errorf("install RabbitMQ %s: %w\n%s", version, err, output)
	}
	return os.WriteFile(prefix+".installed", nil, 0o644)
}
