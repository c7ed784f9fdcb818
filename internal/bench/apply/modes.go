package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/sphere-rabbitmq/sprmq/internal/bench"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

// These flags shape the part "modes".
var (
	queues = flag.Int("queues", standard.queues, "modes: the number of queues")
	vhosts = flag.Int("vhosts", standard.vhosts, "modes: how many vhosts they are spread over")
	delay  = flag.Duration("latency", 0, "modes: the time to add to each round trip")
	rounds = flag.Int("rounds", 3, "modes and large: the turns that each rival gets")
	image  = flag.String("image", "", "modes: an image of sprmq to time too, through docker")
	only   = flag.String("only", "", "modes: run only the steps whose name matches this regular expression")

	ctx = context.Background()
)

// step is one mode, as a command and as a call, and the plainest direct way to do the same.
type step struct {
	name, command string
	call          func(reconcile.Options) error
	baseline      string
	direct        bench.Trial
	// before, if set, is not timed.
	before func()
}

// modes takes a topology through its whole life in each way in turn, so that every step finds what it needs.
func modes(b *testbroker.Broker) {
	far, disconnect := behind(b, *delay)
	defer disconnect()
	r := newRig(b, far, shape{vhosts: *vhosts, queues: *queues})
	defer r.close()
	bench.Check(os.WriteFile(filepath.Join(r.dir, "definitions.json"), []byte(r.definitions), 0o644))
	steps := slices.DeleteFunc(slices.Concat(r.offlineSteps(), r.brokerSteps()), func(s step) bool { return !regexp.MustCompile(*only).MatchString(s.name) })

	names := []string{"Its time", "Binary", "Go API"}
	ways := []func(step) time.Duration{
		func(s step) time.Duration { return s.direct() },
		func(s step) time.Duration { return r.sprmq(strings.Fields(s.command)...)() },
		r.throughAPI,
	}
	if *image != "" {
		names, ways = append(names, "Image"), append(ways, r.throughImage)
	}
	times := make([][][]time.Duration, len(steps))
	for i := range times {
		times[i] = make([][]time.Duration, len(ways))
	}
	for round := range *rounds {
		for turn := range ways {
			way := (round + turn) % len(ways)
			r.clear()
			for i, s := range steps {
				if s.before != nil {
					s.before()
				}
				times[i][way] = append(times[i][way], ways[way](s))
			}
		}
	}

	fmt.Printf("\n### Every mode: %s, %s added to each round trip\n\n| Mode | Baseline | %s |\n%s|\n", r.shape, *delay, strings.Join(names, " | "), strings.Repeat("|---", len(names)+2))
	for i, s := range steps {
		baseline := bench.Median(times[i][0])
		fmt.Printf("| %s | %s | %s |", s.name, s.baseline, bench.ThreeDigits(baseline))
		for _, ours := range times[i][1:] {
			fmt.Printf(" %s (%.2fx) |", bench.ThreeDigits(bench.Median(ours)), float64(baseline)/float64(bench.Median(ours)))
		}
		fmt.Println()
	}
}

func (r *rig) throughAPI(s step) time.Duration {
	options := reconcile.Options{
		FS: os.DirFS(r.dir), Files: []string{"full.yaml"}, Connection: r.far.Config(""), Timeout: 5 * time.Minute, Logger: slog.New(slog.DiscardHandler),
	}
	return bench.Time(func() { bench.Check(s.call(options)) })
}

// throughImage times a container from its creation to its removal.
func (r *rig) throughImage(s step) time.Duration {
	bench.Check(os.Chmod(r.dir, 0o755)) // for the image's own user
	args := []string{"run", "--rm", "--read-only", "--network", "host", "--volume", r.dir + ":/topology:ro", "--workdir", "/topology"}
	for _, variable := range r.environment() {
		args = append(args, "--env", variable)
	}
	took, _ := bench.Run(exec.Command("docker", slices.Concat(args, []string{*image}, strings.Fields(s.command))...))
	return took
}

func (r *rig) offlineSteps() []step {
	parse := func() time.Duration {
		content := []byte(r.yaml())
		return bench.Time(func() { bench.Check(yaml.Unmarshal(content, new(yaml.Node))) })
	}
	decode := func() time.Duration {
		return bench.Time(func() {
			bench.Check(json.Unmarshal([]byte(r.definitions), new(map[string][]map[string]json.RawMessage)))
		})
	}
	start := func() time.Duration {
		took, _ := bench.Run(exec.Command("true"))
		return took
	}
	const parsing, starting = "a YAML parse", "starting a process"
	return []step{
		{name: "init", command: "init", baseline: starting, direct: start, call: func(reconcile.Options) error {
			if _, found := reconcile.Template("minimal"); !found {
				return errors.New("no template")
			}
			return nil
		}},
		{name: "schema", command: "schema", baseline: starting, direct: start, call: func(reconcile.Options) error {
			reconcile.Schema()
			return nil
		}},
		{name: "validate", command: "validate", baseline: parsing, direct: parse, call: func(o reconcile.Options) error {
			_, err := reconcile.Validate(o)
			return err
		}},
		{name: "route", command: "route --vhost=bench0 --exchange=events.0 --routing-key=order.0.placed", baseline: parsing, direct: parse, call: func(o reconcile.Options) error {
			message := reconcile.Envelope{Exchange: "events.0", RoutingKey: "order.0.placed"}
			_ = reconcile.Route(bench.Must(reconcile.Inspect(o)).Topology, vhostName(0), message).String()
			return nil
		}},
		{name: "graph", command: "graph", baseline: parsing, direct: parse, call: func(o reconcile.Options) error {
			reconcile.Draw(bench.Must(reconcile.Inspect(o)).Topology, reconcile.DiagramOptions{}).Mermaid()
			return nil
		}},
		{name: "import", command: "import --file=definitions.json", baseline: "a JSON parse", direct: decode, call: func(o reconcile.Options) error {
			o.Files = []string{"definitions.json"}
			_, err := reconcile.Import(o)
			return err
		}},
	}
}

type verb func(context.Context, reconcile.Options) (*reconcile.Result, error)

// with is the call of do under the options that change gives.
func with(do verb, change func(*reconcile.Options)) func(reconcile.Options) error {
	return func(o reconcile.Options) error {
		if change != nil {
			change(&o)
		}
		_, err := do(ctx, o)
		return err
	}
}

func (r *rig) brokerSteps() []step {
	const consent, importing, lists, inTurn = " --allow-destructive --auto-approve", "the definitions import", "the raw lists", "one call at a time"
	consenting := func(o *reconcile.Options) {
		o.AllowDestructive, o.Approve = true, func(*reconcile.Result) bool { return true }
	}
	return slices.Concat([]step{
		{name: "apply", command: "apply", call: with(reconcile.Apply, nil), baseline: importing, direct: r.importing()},
		{name: "apply, unchanged", command: "apply", call: with(reconcile.Apply, nil), baseline: lists, direct: r.listing()},
		{name: "plan", command: "plan", call: with(reconcile.Plan, nil), baseline: lists, direct: r.listing()},
		{name: "drift", command: "drift", call: with(reconcile.Drift, nil), baseline: lists, direct: r.listing()},
		{name: "wait", command: "wait", call: with(reconcile.Wait, nil), baseline: lists, direct: r.listing()},
		{name: "export", command: "export", baseline: "a GET of the definitions", direct: r.inTurn(call{method: http.MethodGet, path: "definitions"}), call: func(o reconcile.Options) error {
			_, _, err := reconcile.Export(ctx, o)
			return err
		}},
	}, r.messageSteps(), []step{
		{name: "purge", command: "purge" + consent, call: with(reconcile.Purge, consenting), baseline: inTurn, direct: r.inTurn(r.purges...)},
		{
			name: "prune", command: "apply --file=empty.yaml --prune", baseline: "one blind DELETE at a time", direct: r.inTurn(r.remove...),
			call: with(reconcile.Apply, func(o *reconcile.Options) { o.Files, o.Prune = []string{"empty.yaml"}, true }),
		},
		{
			name: "apply over HTTP", command: "apply --transport=http", baseline: importing, direct: r.importing(),
			call: with(reconcile.Apply, func(o *reconcile.Options) { o.Transport = reconcile.TransportHTTP }),
		},
		{
			name: "destroy", command: "destroy" + consent, call: with(reconcile.Destroy, consenting),
			baseline: "a DELETE of each vhost", direct: r.inTurn(r.perVHost(http.MethodDelete, "vhosts/%s")...),
		},
	})
}
