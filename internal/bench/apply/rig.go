package main

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

// rig times one shape on one broker. near is the broker itself, for setting
// up; far is the way there that is timed, which may add latency.
type rig struct {
	shape
	rivals
	near, far *testbroker.Broker
	dir       string
	// peakBytes is the most memory that any run of sprmq took.
	peakBytes int64
}

func newRig(near, far *testbroker.Broker, s shape) *rig {
	r := &rig{shape: s, rivals: s.rivals(), near: near, far: far, dir: bench.Must(os.MkdirTemp("", "sprmq-bench-"))}
	empty := []byte("virtualHosts:\n")
	for i := range s.vhosts {
		empty = fmt.Appendf(empty, "  - name: %s\n", vhostName(i))
	}
	bench.Check(os.WriteFile(filepath.Join(r.dir, "full.yaml"), []byte(s.yaml()), 0o644))
	bench.Check(os.WriteFile(filepath.Join(r.dir, "empty.yaml"), empty, 0o644))
	return r
}

func (r *rig) close() {
	r.clear()
	bench.Check(os.RemoveAll(r.dir))
}

// behind gives the way to b through proxies that add latency to each round trip.
func behind(b *testbroker.Broker, latency time.Duration) (far *testbroker.Broker, disconnect func()) {
	far = new(*b)
	var proxies []*testbroker.Proxy
	for _, port := range []*int{&far.AMQPPort, &far.ManagementPort} {
		if latency > 0 {
			proxy := bench.Must(testbroker.NewProxy(*port))
			proxy.SetLatency(latency / 2)
			proxies, *port = append(proxies, proxy), int(netip.MustParseAddrPort(proxy.Address()).Port())
		}
	}
	return far, func() {
		for _, proxy := range proxies {
			proxy.Close()
		}
	}
}

func (r *rig) environment() []string {
	return append(r.far.Environment(), "SPHERE_RABBITMQ_TOPOLOGY_FILE=full.yaml", "SPHERE_RABBITMQ_TIMEOUT=5m")
}

// sprmq times the whole process.
func (r *rig) sprmq(args ...string) bench.Trial {
	return func() time.Duration {
		command := exec.Command("sprmq", args...)
		command.Dir, command.Env = r.dir, r.environment()
		took, peak := bench.Run(command)
		r.peakBytes = max(r.peakBytes, peak)
		return took
	}
}

// clear deletes the vhosts, and lets the broker finish the work that follows.
func (r *rig) clear() {
	for i := range r.vhosts {
		_, _ = r.near.Call(http.MethodDelete, "vhosts/"+vhostName(i), "") // it may be gone already
	}
	time.Sleep(time.Duration(min(r.queues, 2000)) * time.Millisecond / 2)
}

func (r *rig) fromEmpty(trial bench.Trial) bench.Trial {
	return func() time.Duration {
		r.clear()
		return trial()
	}
}

func (r *rig) fill() {
	far := r.far
	r.far = r.near
	r.sprmq("apply")()
	r.far = far
}

func (r *rig) inTurn(calls ...call) bench.Trial {
	return func() time.Duration {
		return bench.Time(func() {
			for _, c := range calls {
				bench.Must(r.far.Call(c.method, c.path, c.body))
			}
		})
	}
}

func (r *rig) importing() bench.Trial {
	return r.inTurn(call{http.MethodPost, "definitions", r.definitions})
}

func (r *rig) perVHost(method string, patterns ...string) (calls []call) {
	for i := range r.vhosts {
		for _, pattern := range patterns {
			calls = append(calls, call{method: method, path: fmt.Sprintf(pattern, vhostName(i))})
		}
	}
	return calls
}

// listing is the raw read: three list calls for each vhost, one after the other, with nothing decoded.
func (r *rig) listing() bench.Trial {
	return r.inTurn(r.perVHost(http.MethodGet, "exchanges/%s?disable_stats=true", "queues/%s?disable_stats=true", "bindings/%s")...)
}
