package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const (
	jobs       = "queues: [{name: jobs}], "
	quorumJobs = "queues: [{name: jobs, type: quorum}], "
	withDead   = "exchanges: [{name: dlx, type: direct}], queues: [{name: jobs}, {name: dead, bindings: [dlx]}], "
	toDead     = "dead-letter-exchange: dlx, dead-letter-routing-key: dead"
	linked     = "exchanges: [{name: e}], policies: [{name: p, pattern: ^e$, definition: {federation-upstream-pattern: ^f}}], federationUpstreams: "
)

// policies takes entries such as "name priority pattern key: value".
func policies(entries ...string) string {
	for i, entry := range entries {
		parts := strings.SplitN(entry, " ", 4)
		entries[i] = fmt.Sprintf("{name: %s, priority: %s, pattern: '%s', definition: {%s}}", parts[0], parts[1], parts[2], parts[3])
	}
	return "policies: [" + strings.Join(entries, ", ") + "]"
}

// Each queue holds 100 messages of 100 bytes, and has a consumer. An empty want means that nothing blocks.
var guardCases = map[string]struct{ from, to, want string }{
	"a limit at the backlog":                  {jobs, jobs + policies("p 0 jobs max-length: 100"), ""},
	"a limit below it":                        {jobs, jobs + policies("p 0 jobs max-length: 99"), "create policy p: queue jobs holds 100 messages, and would drop all but 99"},
	"a limit in bytes below it":               {jobs, jobs + policies("p 0 jobs max-length-bytes: 9999"), "holds 10000 bytes"},
	"a limit that rejects":                    {quorumJobs, quorumJobs + policies("p 0 jobs max-length: 9, overflow: reject-publish"), ""},
	"which cuts a classic queue all the same": {jobs, jobs + policies("p 0 jobs max-length: 9, overflow: reject-publish"), "all but 9"},
	"an overflow that quorum queues ignore":   {quorumJobs, quorumJobs + policies("p 0 jobs max-length: 9, overflow: reject-publish-dlx"), "all but 9"},
	"a limit that is raised":                  {jobs + policies("p 0 jobs max-length: 9"), jobs + policies("p 0 jobs max-length: 10"), ""},
	"a limit on a new queue":                  {"queues: []", jobs + policies("p 0 jobs max-length: 0, expires: 9"), ""},
	"a limit that is skipped":                 {quorumJobs, quorumJobs + policies("p 0 jobs max-length: 9, queue-mode: lazy"), ""},
	"a key that has an exception skipped": {
		quorumJobs + policies("cap 0 . max-length: 9", "big 1 jobs max-length: 999"),
		quorumJobs + policies("cap 0 . max-length: 9", "big 1 jobs max-length: 999, queue-mode: lazy"), "update policy big: queue jobs holds",
	},
	"a tie that the limit may win":           {jobs + policies("a 0 . max-length: 999"), jobs + policies("a 0 . max-length: 999", "b 0 . max-length: 9"), "all but 9"},
	"a pattern that only the broker matches": {jobs, jobs + policies("p 0 (*UTF8)^other max-length: 9"), "all but 9"},
	"a look-ahead that spares the queue":     {jobs, jobs + policies("p 0 ^(?!jobs) max-length: 9"), ""},
	"a lower policy that must be ready first": {
		jobs + policies("cap 0 . max-length: 9", "big 1 jobs max-length: 999"), jobs + policies("cap 0 . max-length: 500", "big 1 other max-length: 999"), "",
	},
	"two changes that no order makes safe": {
		"queues: [{name: a}, {name: b}], " + policies("cap 0 ^a$ max-length: 9", "big 1 ^a$ max-length: 999"),
		"queues: [{name: a}, {name: b}], " + policies("cap 0 ^b$ max-length: 9", "big 1 ^b$ max-length: 999"), "in two runs",
	},
	"a longer expires":       {jobs + policies("p 0 . expires: 9"), jobs + policies("p 0 . expires: 10"), ""},
	"a migration to expires": {jobs, "queues: [{name: jobs, arguments: {x-expires: 1000}}]", "replace queue jobs: queue jobs holds 100 messages, and would be deleted"},
	"a short time to live, whose dead letters reach no queue": {
		withDead, strings.Replace(withDead, "name: jobs", "name: jobs, ttl: 5s, arguments: {x-dead-letter-exchange: dlx}", 1), "would drop them 5000 ms",
	},
	"a short time to live, whose dead letters are kept": {
		withDead, strings.Replace(withDead, "name: jobs", "name: jobs, ttl: 5s, arguments: {x-dead-letter-exchange: dlx, x-dead-letter-routing-key: dead}", 1), "",
	},
	"a migration to a short time to live": {jobs, "queues: [{name: jobs, ttl: 5s}]", "would drop them 5000 ms after they have moved"},
	"a migration to a long one":           {jobs, "queues: [{name: jobs, ttl: 1m}]", ""},
	"back to the default of 20":           {quorumJobs + policies("p 0 . delivery-limit: 1000"), quorumJobs + policies(), "more than 20 times"},
	"an end to at-least-once":             {quorumJobs + policies("p 0 . dead-letter-exchange: x, dead-letter-strategy: at-least-once, overflow: reject-publish"), quorumJobs + policies("p 0 . dead-letter-exchange: x, dead-letter-strategy: at-least-once"), "still on their way"},
	"a renamed policy":                    {withDead + policies("a 0 jobs "+toDead), withDead + policies("b 0 jobs "+toDead), ""},
	"a pruned dead-letter policy":         {withDead + policies("a 0 jobs "+toDead), withDead + policies(), "delete policy a: queue jobs would lose its dead-letter-exchange"},
	"a key that is not carried":           {withDead + policies("a 0 jobs "+toDead), withDead + policies("a 0 jobs "+toDead, "b 1 jobs dead-letter-exchange: dlx"), "would lose its dead-letter-routing-key"},
	"a route removed from backlog":        {withDead + policies("a 0 jobs "+toDead), withDead + policies("a 0 jobs max-length: 999"), "let consumers work them off first"},
	"a dead letters' binding":             {withDead + policies("a 0 jobs "+toDead), strings.Replace(withDead, "[dlx]", "[{exchange: dlx, routingKey: x}]", 1) + policies("a 0 jobs "+toDead), "would no longer reach a queue"},
	"a built-in exchange's alternate": {
		policies("a 0 ^amq alternate-exchange: x"), policies("a 0 ^amq alternate-exchange: x", "b 1 topic max-length: 1"), "exchange amq.topic would lose its alternate-exchange",
	},
	"an alternate removed on purpose": {"exchanges: [{name: e}], " + policies("a 0 ^e$ alternate-exchange: x"), "exchanges: [{name: e}], " + policies("a 0 ^e$ max-length: 1"), ""},
	"a new key for a consumed queue":  {"queues: [{name: jobs, bindings: [amq.topic]}]", "queues: [{name: jobs, bindings: [{exchange: amq.topic, routingKey: new}]}]", ""},
	"the way into an internal exchange": {
		"exchanges: [{name: e, internal: true}], queues: [{name: jobs, bindings: [e]}], bindings: [{sourceExchange: amq.topic, destination: e, destinationType: exchange}]",
		"exchanges: [{name: e, internal: true}], queues: [{name: jobs, bindings: [e]}]", "no other binding feeds queue jobs",
	},
	"a new upstream":           {linked + "[]", linked + "[{name: far, uri: 'amqp://'}]", ""},
	"a pruned upstream":        {linked + "[{name: far, uri: 'amqp://'}]", linked + "[]", "stops the federation link of exchange e to far"},
	"an upstream with no link": {linked + "[{name: near, uri: 'amqp://'}]", linked + "[]", ""},
	"a federated exchange":     {linked + "[{name: far, uri: 'amqp://'}]", strings.Replace(linked, "{name: e}", "", 1) + "[{name: far, uri: 'amqp://'}]", "delete exchange e: it stops the federation link"},
}

func TestGuards(t *testing.T) {
	for name, tc := range guardCases {
		t.Run(name, func(t *testing.T) {
			desired := desire(t, tc.to)
			plan, questions := Make(desired, holding(observe(t, tc.from), 100, 1))
			got := blockers(plan)
			if len(questions) > 0 || len(plan.Changes) == 0 || !strings.Contains(got, tc.want) || tc.want == "" && got != "" {
				t.Fatalf("want %q, got %d changes, the questions %v, and:\n%s", tc.want, len(plan.Changes), questions, got)
			}
			desired.AllowDestructive = true
			if plan, _ := Make(desired, holding(observe(t, tc.from), 100, 1)); plan.Blocked() {
				t.Errorf("ALLOW_DESTRUCTIVE left:\n%s", blockers(plan))
			}
		})
	}
}

func TestWhatHasNotBeenReadBlocks(t *testing.T) {
	for name, tc := range guardCases {
		if plan, _ := Make(desire(t, tc.to), observe(t, tc.from)); tc.want != "" && !plan.Blocked() {
			t.Errorf("%s passes when nothing is known", name)
		}
	}
}

func TestAnUnknownFigureSaysHowToMakeItReadable(t *testing.T) {
	observed := holding(observe(t, jobs), 0, 0)
	observed.Backlog.Put(topology.QueueRef("v", "jobs"), Fact[int64]{Unknown: "bring its node back"})
	for _, to := range []string{"queues: []", jobs + policies("p 0 . max-length: 5")} {
		if plan, _ := Make(desire(t, to), observed); !strings.Contains(blockers(plan), "cannot tell how many messages queue jobs holds: bring its node back") {
			t.Errorf("%s gave %q", to, blockers(plan))
		}
	}
}

func TestWhatTheBrokerWouldRefuseBlocks(t *testing.T) {
	observed := holding(observe(t, jobs), 0, 0)
	observed.Server.OperatorPoliciesLocked = true
	observed.Add(&topology.User{Name: "root", Tags: []string{"protected"}})
	desired := desire(t, jobs+"operatorPolicies: [{name: p, pattern: ., definition: {message-ttl: 5}}]")
	desired.Add(&topology.User{Name: "root"})
	desired.AllowDestructive = true
	plan, _ := Make(desired, observed)
	if got := blockers(plan); !strings.Contains(got, "update user root: the user has the tag protected") || !strings.Contains(got, "create operator policy p: this broker does not let") {
		t.Errorf("got %s", got)
	}
}
