package testbroker

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"
)

const containerFiles = "/sprmq"

// container runs the server's image through dockertest.
type container struct {
	broker   *Broker
	pool     *dockertest.Pool
	resource *dockertest.Resource
	running  bool
	release  func()
}

// dockerEngine returns nil where no engine answers, or where SPRMQ_BROKER=local asks for none.
func dockerEngine() *dockertest.Pool {
	if os.Getenv("SPRMQ_BROKER") == "local" {
		return nil
	}
	pool, err := dockertest.NewPool("")
	if err != nil || pool.Client.Ping() != nil {
		return nil
	}
	return pool
}

func newContainer(pool *dockertest.Pool, b *Broker, options Options) (node, error) {
	if err := b.writeConfig(options, "0.0.0.0", containerFiles); err != nil {
		return nil, err
	}
	run := &dockertest.RunOptions{
		Repository: cmp.Or(os.Getenv("SPRMQ_RABBITMQ_IMAGE"), "rabbitmq"), Tag: b.Version + "-management",
		Env: serverEnvironment(containerFiles), Mounts: []string{b.dir + ":" + containerFiles},
		PortBindings: map[docker.Port][]docker.PortBinding{},
	}
	for _, number := range []int{b.AMQPPort, b.ManagementPort, b.TLSAMQPPort, b.TLSManagementPort} {
		port := strconv.Itoa(number) // fixed, so that it holds across a restart
		run.ExposedPorts = append(run.ExposedPorts, port+"/tcp")
		run.PortBindings[docker.Port(port+"/tcp")] = []docker.PortBinding{{HostIP: "127.0.0.1", HostPort: port}}
	}
	resource, err := pool.RunWithOptions(run, func(host *docker.HostConfig) { host.PublishAllPorts = false })
	if err != nil {
		return nil, fmt.Errorf("run %s:%s (SPRMQ_BROKER=local avoids Docker): %w", run.Repository, run.Tag, err)
	}
	return &container{broker: b, pool: pool, resource: resource, running: true, release: removeOnExit(resource.Container.ID, b.dir)}, nil
}

// removeOnExit covers the case that this process is killed before it can clean up.
func removeOnExit(id, dir string) (release func()) {
	reaper := exec.Command("sh", "-c", `trap '' INT TERM HUP; read -r _ || { docker rm -fv "$0"; rm -rf "$1"; }`, id, dir)
	input, err := reaper.StdinPipe()
	if err != nil || reaper.Start() != nil {
		return func() {}
	}
	return func() {
		_, _ = fmt.Fprintln(input)
		_ = reaper.Wait()
	}
}

func (c *container) start() error {
	if !c.running {
		if err := c.pool.Client.StartContainer(c.resource.Container.ID, nil); err != nil {
			return err
		}
		c.running = true
	}
	state, err := c.pool.Client.InspectContainer(c.resource.Container.ID) // each start may bring a new address
	if err != nil {
		return err
	}
	for _, network := range state.NetworkSettings.Networks {
		c.broker.PeerAddress = net.JoinHostPort(network.IPAddress, strconv.Itoa(c.broker.AMQPPort))
	}
	return nil
}

func (c *container) kill() error {
	c.running = false
	if err := c.pool.Client.KillContainer(docker.KillContainerOptions{ID: c.resource.Container.ID}); err != nil {
		return err
	}
	_, err := c.pool.Client.WaitContainer(c.resource.Container.ID)
	return err
}

func (c *container) control(args ...string) (string, error) {
	var output bytes.Buffer
	code, err := c.resource.Exec(append([]string{"rabbitmqctl"}, args...), dockertest.ExecOptions{StdOut: &output, StdErr: &output})
	if err == nil && code != 0 {
		err = fmt.Errorf("rabbitmqctl %s: exit %d\n%s", strings.Join(args, " "), code, &output)
	}
	return output.String(), err
}

func (c *container) logs() string {
	var output bytes.Buffer
	_ = c.pool.Client.Logs(docker.LogsOptions{Container: c.resource.Container.ID, OutputStream: &output, ErrorStream: &output, Stdout: true, Stderr: true})
	return output.String()
}

func (c *container) remove() {
	_ = c.pool.Purge(c.resource)
	c.release()
}
