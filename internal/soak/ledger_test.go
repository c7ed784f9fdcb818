//go:build soak

package soak

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// The nodes' roles. Queues that sprmq makes later are led where it puts them.
const managementNode, amqpNode, leaderNode = 0, 1, 2

const (
	// shortTime is a time to live or to expire, in milliseconds, that ends within a step.
	shortTime = number(500)
	// shortTimeEnds allows for a quorum queue, which checks its expiry every five seconds.
	shortTimeEnds = 6 * time.Second
)

type outcome string

const (
	applied outcome = "applied"
	blocked outcome = "blocked"
	invalid outcome = "invalid"
	// givenUp is for a migration that could not prove its queue empty, after other steps had run.
	givenUp outcome = "given up"
)

// step is one apply of an edited file.
type step struct {
	what  string
	to    file
	loads map[string]load
	// want is empty where any outcome will do that loses nothing.
	want outcome
	// shortTime is set where the file has one. It is taken back afterwards, as it would rightly drop the next step's messages.
	shortTime bool
	// paused has the messages held by a user of their own, whom the run may disconnect.
	paused bool
}

// editsLoseNothing applies sequences of edits with Prune and Migrate. They mostly wait, so they all run at once.
// Each step starts with new messages and ends by finding them all, which ties a loss to one pair of files.
func editsLoseNothing(c cluster) {
	seeds, stepsEach := 20, 25
	if testing.Short() {
		seeds, stepsEach = 12, 4
	}
	transports := []reconcile.Transport{reconcile.TransportHTTP, reconcile.TransportAMQP}
	var running sync.WaitGroup
	start := func(name string, transport reconcile.Transport, run func(*sequence)) {
		running.Go(func() {
			c.Run(fmt.Sprint(name, " over ", transport), func(t *testing.T) { run(newSequence(t, c.nodes, transport)) })
		})
	}

	for name, steps := range openings() {
		for _, transport := range transports {
			start(name, transport, func(s *sequence) {
				for _, next := range steps {
					s.take(next)
				}
			})
		}
	}
	outcomes := make(chan outcome, seeds*stepsEach)
	for seed := range seeds {
		start(fmt.Sprint("seed ", seed), transports[seed%2], func(s *sequence) {
			e := &editor{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
			for range stepsEach {
				outcomes <- s.take(e.next(s.now))
			}
		})
	}
	running.Wait()
	close(outcomes)

	total, counts := len(outcomes), map[outcome]int{}
	for one := range outcomes {
		counts[one]++
	}
	c.Logf("%d random edits: %v", total, counts)
	if counts[applied] < total/3 || counts[blocked] < total/8 {
		c.Error("a third of the edits should be applied and an eighth blocked, or the test proves little")
	}
}

// sequence is one vhost on its way through some files.
type sequence struct {
	cluster
	transport reconcile.Transport
	// now is the file that the broker holds.
	now file
}

func newSequence(t *testing.T, nodes []*testbroker.Broker, transport reconcile.Transport) *sequence {
	s := &sequence{cluster{t, nodes, nodes[managementNode].VHost(t)}, transport, firstFile()}
	testbroker.Eventually(t, "every node knows the vhost and its permission", func() bool {
		return !slices.ContainsFunc(nodes, func(node *testbroker.Broker) bool {
			conn, err := node.Dial(t.Context(), s.vhost)
			return err != nil || conn.Close() != nil
		})
	})
	channel := nodes[leaderNode].Channel(t, s.vhost)
	for _, q := range s.now.queues {
		_, err := channel.QueueDeclare(q.Name, true, false, false, false, amqp.Table{"x-queue-type": string(q.Type)})
		s.must(err)
	}
	s.converge(s.options(s.now))
	for _, q := range s.now.queues {
		if s.leaderOf(q.Name) != nodes[leaderNode] {
			s.Fatalf("queue %s is not led by the third node", q.Name)
		}
	}
	return s
}

func (s *sequence) options(f file) reconcile.Options {
	connection := s.config(amqpNode)
	connection.Hosts = connection.Hosts[:1]
	return reconcile.Options{
		YAML: []byte(f.yaml(s.vhost)), Connection: connection, Transport: s.transport,
		Prune: true, Migrate: true, DrainTimeout: 3 * time.Second, Logger: slog.New(slog.DiscardHandler),
	}
}

// take fills the queues, applies the edited file, and audits them.
func (s *sequence) take(next step) outcome {
	conn := s.dialHolder(next.paused)
	defer conn.Close()
	var accounts []*account
	for _, q := range s.now.queues {
		if l := next.loads[q.Name]; l != (load{}) {
			accounts = append(accounts, s.fill(conn, q, l))
		}
	}
	before := s.definitions()

	var log strings.Builder
	options := s.options(next.to)
	options.Logger, options.PauseClients = slog.New(slog.NewTextHandler(&log, nil)), next.paused
	result, err := reconcile.Apply(s.Context(), options)
	got := outcomeOf(err)
	s.Logf("%s, with %v: %s%s", next.what, next.loads, got, reasons(result, err))

	var faults []string
	switch {
	case got == "":
		faults = append(faults, "the run was neither applied nor refused")
		// What waits in the helpers of an unfinished migration is not lost, if a rerun brings it back.
		s.Log("the rerun ended with:", reconcile.Ensure(s.Context(), options))
	case got != cmp.Or(next.want, got):
		faults = append(faults, fmt.Sprint("the edit should have been ", next.want))
	}
	if got == blocked || got == invalid {
		faults = append(faults, changesOfARefusal(before, s.definitions())...)
	}
	if got == applied && next.shortTime {
		time.Sleep(shortTimeEnds)
	}
	for _, a := range accounts {
		if next.paused && conn.IsClosed() { // the broker has taken back what it held
			a.channel, a.held = s.nodes[leaderNode].Channel(s, s.vhost), nil
		}
		if lost := a.audit(); lost > 0 {
			faults = append(faults, fmt.Sprintf("queue %s lost %d confirmed messages", a.queue, lost))
		}
	}

	if len(faults) > 0 {
		s.Error(strings.Join(faults, "\n"))
		s.Logf("from\n%sto\n%s%s", s.now.yaml(s.vhost), options.YAML, &log)
	}
	switch {
	case len(faults) > 0, got == givenUp, got == applied && next.shortTime:
		s.goBack()
	case got == applied:
		s.now = next.to
	}
	return got
}

func (s *sequence) dialHolder(ownUser bool) *amqp.Connection {
	leader := s.nodes[leaderNode]
	config := leader.Config(s.vhost)
	if ownUser {
		config = leader.User(s, s.vhost, testbroker.Access{Write: ".*", Read: ".*"})
	}
	endpoint, err := config.Resolve(rmq.Config{})
	s.must(err)
	conn, err := endpoint.Dial(s.Context())
	s.must(err)
	return conn
}

// goBack makes the broker hold the last good file again. The queues are empty by now, so it may delete them.
func (s *sequence) goBack() {
	options := s.options(s.now)
	options.AllowDestructive = true
	s.converge(options)
}

// outcomeOf is empty for a run that failed.
func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return applied
	case errors.Is(err, reconcile.ErrBlocked):
		return blocked
	case errors.Is(err, reconcile.ErrInvalid):
		return invalid
	case strings.Contains(err.Error(), "did not fall quiet"):
		return givenUp
	case strings.Contains(err.Error(), "did not come back"): // the ledger's consumers never do
		return applied
	}
	return ""
}

func reasons(result *reconcile.Result, err error) string {
	if err == nil {
		return ""
	}
	lines := []string{"", err.Error()}
	for _, plan := range result.Plans {
		for _, change := range plan.Changes {
			if change.Blocked != nil {
				lines = append(lines, fmt.Sprintf("%s %s: %s", change.Action, change.Target, change.Blocked))
			}
		}
	}
	if errors.Is(err, reconcile.ErrInvalid) {
		lines = append(lines, fmt.Sprint(result.Diagnostics))
	}
	return strings.Join(lines, "\n")
}

// definitions has a line for each object of the vhost.
func (s *sequence) definitions() (lines []string) {
	node := s.nodes[managementNode]
	add := func(kind string, rows []json.RawMessage) {
		for _, row := range rows {
			lines = append(lines, kind+" "+string(row))
		}
	}
	exported := testbroker.Get[struct{ Queues, Exchanges, Bindings []json.RawMessage }](s, node, testbroker.Path("definitions", s.vhost))
	add("queues", exported.Queues)
	add("exchanges", exported.Exchanges)
	add("bindings", exported.Bindings)
	for _, kind := range []string{"policies", "operator-policies", "vhost-limits"} {
		add(kind, testbroker.Get[[]json.RawMessage](s, node, testbroker.Path(kind, s.vhost)))
	}
	return lines
}

func changesOfARefusal(before, after []string) (faults []string) {
	for _, line := range before {
		if !slices.Contains(after, line) {
			faults = append(faults, "the refused run removed "+line)
		}
	}
	for _, line := range after {
		if !slices.Contains(before, line) {
			faults = append(faults, "the refused run added "+line)
		}
	}
	return faults
}
