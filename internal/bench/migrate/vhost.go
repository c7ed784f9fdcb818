package main

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/confirm"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// vhost serves one trial, so that no rival meets what another left behind.
type vhost struct {
	shape
	broker    *testbroker.Broker
	name, dir string
	// client is the connection of a user other than sprmq's, where the shape has a bystander.
	client *amqp.Connection
}

// newVHost declares the shape's queues and fills them. The caller must remove it.
func newVHost(b *testbroker.Broker, s shape, d definition) *vhost {
	v := &vhost{shape: s, broker: b, name: "v" + rand.Text(), dir: bench.Must(os.MkdirTemp("", "sprmq-bench-"))}
	v.sprmq(d, "apply")
	if s.bystander {
		v.connectClient()
	}
	v.fill()
	return v
}

func (v *vhost) remove() {
	if v.client != nil {
		bench.Check(v.client.Close())
	}
	bench.Must(v.broker.Call(http.MethodDelete, testbroker.Path("vhosts", v.name), ""))
	bench.Check(os.RemoveAll(v.dir))
}

func (v *vhost) connectClient() {
	config := v.broker.Config(v.name)
	config.Username = "client"
	bench.Must(v.broker.Call(http.MethodPut, testbroker.Path("users", config.Username), fmt.Sprintf(`{"password":%q,"tags":""}`, config.Password)))
	bench.Must(v.broker.Call(http.MethodPut, testbroker.Path("permissions", v.name, config.Username), `{"configure":".*","write":".*","read":".*"}`))
	v.client = bench.Must(bench.Must(config.Resolve(rmq.Config{})).Dial(ctx))
}

// fill uses a named exchange and then disconnects, so that sprmq finds no sign of a publisher on the default one.
func (v *vhost) fill() {
	conn := bench.Must(v.broker.Dial(ctx, v.name))
	defer conn.Close()
	pipeline := bench.Must(confirm.Open(conn))
	defer pipeline.Close()
	for _, b := range v.backlog {
		publishing := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, b.bytes)}
		for _, queue := range v.queues {
			for range b.count {
				bench.Must(pipeline.Send(ctx, confirm.Message{Exchange: workExchange, Key: queue, Publishing: publishing}))
			}
		}
	}
	bench.Check(pipeline.Flush(ctx))
}

// sprmq runs the binary on the file for d, and measures the whole process.
func (v *vhost) sprmq(d definition, args ...string) (took time.Duration, peakBytes int64) {
	file := filepath.Join(v.dir, "topology.yaml")
	bench.Check(os.WriteFile(file, d.yaml(v.name, v.queues), 0o644))
	command := exec.Command("sprmq", append(args, "--file", file)...)
	command.Env = v.broker.Environment()
	return bench.Run(command)
}
