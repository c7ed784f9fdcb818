package report

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/actions"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func replacement(queue string, migration topology.Migration) topology.Change {
	return topology.Change{
		Action: topology.Replace, Target: topology.QueueRef("shop", queue), Load: &topology.Load{Messages: 20, Consumers: 1}, Migration: &migration,
		Fields: []topology.FieldDiff{{Path: "type", From: topology.Text("classic"), To: topology.Text("quorum")}},
	}
}

func reportOf(changes ...topology.Change) Report {
	return Report{Mode: "plan", Result: &reconcile.Result{Plans: []*reconcile.BrokerPlan{{Plan: &topology.Plan{Changes: changes}}}}}
}

func wantLines(t *testing.T, r Report, want string) {
	t.Helper()
	if text := r.Text(false); !strings.Contains("\n"+text, want) {
		t.Errorf("got\n%s\nwant%s", text, want)
	}
	if markdown := r.Markdown(); !strings.Contains(markdown, want) {
		t.Errorf("got\n%s\nwant%s", markdown, want)
	}
}

var worker = topology.Consumer{Connection: "10.0.0.7:5000", Name: "worker", User: "billing", Library: "pika 1.3", Expect: "its process ends"}

func TestAPlanShowsItsMigrations(t *testing.T) {
	paused := []topology.PausedUser{{Name: "billing", Connections: map[string]int{"shop": 2, "/": 1}}, {Name: "cron"}}
	rename := replacement("old", topology.Migration{Phase: topology.PhaseBuild, Paused: paused})
	rename.Fields = []topology.FieldDiff{{Path: "name", From: topology.Text("old"), To: topology.Text("new")}}
	r := reportOf(replacement("jobs", topology.Migration{
		Phase: topology.PhaseSwap, Unfinished: true, Resting: []string{"a", "b"},
		Consumers: []topology.Consumer{worker}, Paused: paused, Warnings: []string{"a declare is refused"},
	}), rename)
	wantLines(t, r, `
~ queue jobs [20 messages, 1 consumer]  (replacement; moves 20 messages; its migration is unfinished, and goes on with phase swap; pauses what dead-letters into it: a, b)
      type: "classic" -> "quorum"
      consumer: connection worker at 10.0.0.7:5000 of user billing, with "pika 1.3"  (its process ends)
      warning: a declare is refused
~ queue old -> new [20 messages, 1 consumer]  (rename; moves 20 messages)
`)
	wantLines(t, r, `
paused for the swap  (their connections are closed, in every vhost)
      user billing: 1 connection in vhost /, 2 connections in vhost shop
      user cron: no connections
`)
}

func TestAnApplyShowsHowFarMigrationsGot(t *testing.T) {
	missing := worker
	missing.Missing = true
	done := replacement("a", topology.Migration{Phase: topology.PhaseDone, Unfinished: true, Moved: new(0), Consumers: []topology.Consumer{worker, missing}})
	stopped := replacement("b", topology.Migration{Phase: topology.PhaseRefill, Moved: new(7)})
	done.Outcome, stopped.Outcome = topology.Done, topology.NotDone
	r := reportOf(done, stopped)
	r.Plans[0].Attempted, r.Err = true, errors.New("stopped")
	wantLines(t, r, `
~ queue a [20 messages, 1 consumer] [done]  (replacement; moved 0 messages)
      type: "classic" -> "quorum"
!     consumer did not come back: connection worker at 10.0.0.7:5000 of user billing, with "pika 1.3"
~ queue b [20 messages, 1 consumer] [not done]  (replacement; moved 7 messages; stopped at phase refill)
`)
}

func TestAFleetStaysShort(t *testing.T) {
	var changes []topology.Change
	for i := range 500 {
		changes = append(changes, replacement(fmt.Sprint("q", i), topology.Migration{
			Consumers: make([]topology.Consumer, 20), Paused: []topology.PausedUser{{Name: "billing"}},
		}))
	}
	r := reportOf(changes...)
	text := r.Text(false)
	if strings.Count(text, "user billing") != 1 || strings.Count(text, "consumer:") != 500*consumersShown || strings.Count(text, "and 17 more") != 500 {
		t.Errorf("got\n%.2000s", text)
	}
	if markdown := r.Markdown(); strings.Count(markdown, "user billing") != 1 {
		t.Error("the Markdown, which is cut short, does not say who is paused")
	}
	r.Verbose = true
	if got := strings.Count(r.Text(false), "consumer:"); got != 500*20 {
		t.Errorf("VERBOSE lists %d consumers", got)
	}
}

func TestWhatClientsSayStaysText(t *testing.T) {
	const said = "x\x1b[2J\r\n::error::no\n```\n@team ##[error]no\u202e"
	r := reportOf(replacement("jobs", topology.Migration{
		Consumers: []topology.Consumer{{Connection: said, Name: said, User: said, Library: said, Expect: said}},
		Paused:    []topology.PausedUser{{Name: said, Connections: map[string]int{said: 1}}}, Warnings: []string{said},
	}))
	for _, output := range []string{r.Text(false), r.Markdown()} {
		output = actions.Defuse(output)
		for _, live := range []string{"\x1b", "\r", "\u202e", "\n::", "\n@team", "\n```\n", "##["} {
			if strings.Contains(output, live) {
				t.Errorf("%q is live in\n%s", live, output)
			}
		}
	}
}
