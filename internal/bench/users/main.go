// Command users times an apply of 1,000 users with permissions and 100 vhosts
// against the broker's own import of the same.
package main

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

const users, vhosts = 1000, 100

func repeat(count int, item func(i int) string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",\n")
}

func definitions() string {
	return fmt.Sprintf(`{"vhosts": [%s], "users": [%s], "permissions": [%s]}`,
		repeat(vhosts, func(i int) string { return fmt.Sprintf(`{"name": "v%d"}`, i) }),
		repeat(users, func(i int) string { return fmt.Sprintf(`{"name": "u%d", "password": "secret-%[1]d", "tags": []}`, i) }),
		repeat(users, func(i int) string {
			return fmt.Sprintf(`{"user": "u%d", "vhost": "v%d", "configure": "", "write": ".*", "read": ".*"}`, i, i%vhosts)
		}))
}

func topologyFile() string {
	return fmt.Sprintf("users: [%s]\nvirtualHosts: [%s]\n",
		repeat(users, func(i int) string { return fmt.Sprintf(" {name: u%d, password: secret-%[1]d}", i) }),
		repeat(vhosts, func(v int) string {
			return fmt.Sprintf(" {name: v%d, permissions: [%s]}", v,
				repeat(users/vhosts, func(i int) string { return fmt.Sprintf(" {user: u%d, write: .*, read: .*}", i*vhosts+v) }))
		}))
}

func empty(b *testbroker.Broker) {
	var deleting errgroup.Group
	deleting.SetLimit(16)
	for i := range vhosts {
		deleting.Go(func() error {
			_, err := b.Call(http.MethodDelete, fmt.Sprintf("vhosts/v%d", i), "")
			return err
		})
	}
	bench.Check(deleting.Wait())
	bench.Must(b.Call(http.MethodPost, "users/bulk-delete", fmt.Sprintf(`{"users": [%s]}`, repeat(users, func(i int) string { return fmt.Sprintf(`"u%d"`, i) }))))
}

func main() {
	rounds := flag.Int("rounds", 3, "the turns that each rival takes")
	flag.Parse()
	testbroker.ClearEnvironment()
	b := bench.Must(testbroker.Launch(testbroker.Options{}))
	defer b.Close()
	dir := bench.Must(os.MkdirTemp("", "sprmq-bench-"))
	defer os.RemoveAll(dir)
	file, body := filepath.Join(dir, "topology.yaml"), definitions()
	bench.Check(os.WriteFile(file, []byte(topologyFile()), 0o600))

	sprmq := func(mode string) bench.Trial {
		return func() time.Duration {
			command := exec.Command("sprmq", mode, "--file", file)
			command.Env = append(os.Environ(), b.Environment()...)
			took, _ := bench.Run(command)
			return took
		}
	}
	call := func(method, body string) bench.Trial {
		return func() time.Duration {
			return bench.Time(func() { bench.Must(b.Call(method, "definitions", body)) })
		}
	}
	filled := false
	fromEmpty := func(trial bench.Trial) bench.Trial {
		return func() time.Duration {
			if filled {
				empty(b)
			}
			filled = true
			return trial()
		}
	}
	bench.Section("Users and vhosts")
	times := bench.Medians(*rounds, fromEmpty(sprmq("apply")), fromEmpty(call(http.MethodPost, body)))
	bench.Faster("apply, 1,000 users with permissions and 100 vhosts / definitions import", times[0], times[1], 1)
	times = bench.Medians(5, sprmq("drift"), call(http.MethodGet, ""))
	bench.Within("drift, none / GET of the definitions", times[0], times[1], 0)
}
