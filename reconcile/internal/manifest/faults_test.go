package manifest_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// aliasChain makes each anchor of link, in which LAST is an alias of the one before.
func aliasChain(link string, length int) string {
	lines := []string{"x-0: &a0 {lol: lol}"}
	for i := range length {
		lines = append(lines, fmt.Sprintf("x-%d: &a%[1]d %s", i+1, strings.ReplaceAll(link, "LAST", fmt.Sprintf("*a%d", i))))
	}
	return strings.Join(lines, "\n")
}

// faultyFiles each have one fault, by its code.
var faultyFiles = map[string][]string{
	"ambiguous-number":             {inQueue("arguments: {x-max-length: 010}")},
	"broker-virtual-host-mismatch": {"broker: {virtualHosts: [other]}\n" + inVHost("")},
	"conflicting-derived-argument": {inQueue("ttl: 1s, arguments: {x-message-ttl: 2}"), inQueue("deadLetter: true, arguments: {x-dead-letter-exchange: x}")},
	"conflicting-password":         {"users: [{name: u, password: a, passwordHash: AAAA}]"},
	"conflicting-setting":          {"naming: {separator: _}\n---\nnaming: {separator: '-'}"},

	"dead-letter-queue-target-does-not-use-exchange": {inQueue("deadLetter: {destinationType: queue, queueName: q, exchangeName: x}")},
	"dead-letter-queue-target-required":              {inQueue("deadLetter: {destinationType: queue}")},
	"generated-dead-letter-routing-key-is-fixed":     {inQueue("deadLetter: {routingKey: k}")},
	"invalid-binding-destination-type":               {inVHost("queues: [{name: q}], bindings: [{sourceExchange: amq.topic, destination: q, destinationType: x}]")},
	"invalid-dead-letter-destination-type":           {inQueue("deadLetter: {destinationType: x}")},
	"missing-dead-letter-target-queue":               {inQueue("deadLetter: {destinationType: queue, queueName: gone}")},

	"decommission-queue-conflict":  {inQueue("deadLetter: true") + "decommission: {virtualHosts: [{name: v, queues: [q.dlq]}]}"},
	"decommission-user-conflict":   {inVHost("permissions: [{user: u}]") + "decommission: {users: [u]}"},
	"duplicate-binding":            {inQueue("bindings: [amq.topic, amq.topic]")},
	"duplicate-decommission-vhost": {"decommission: {virtualHosts: [{name: v, delete: true}, {name: v}]}"},
	"duplicate-exchange":           {inVHost("exchanges: [{name: x}, {name: x}]")},
	"duplicate-key":                {inQueue("ttl: 1s, ttl: 2s"), inQueue("arguments: {env: 1, '${SET}': 2}"), "metadata: {a: 1, a: 2}"},
	"duplicate-queue":              {inVHost("queues: [{name: q}, {name: q}]"), inVHost("queues: [{name: q}, {name: q, partitions: 2}]")},
	"duplicate-retry-step":         {inQueue("retry: [{name: a, delay: 1s}, {name: a, delay: 2s}]"), inQueue("retry: [{name: step2, delay: 1s}]")},
	"duplicate-user":               {"users: [{name: u, passwordHash: ''}]\n---\nusers: [{name: u}]"},
	"duplicate-vhost":              {"virtualHosts: [{name: v}, {name: v}]"},
	"empty-block":                  {inQueue("deadLetter: ")},
	"empty-entry":                  {"virtualHosts:\n- "},
	"empty-file":                   {"", "# a comment\n", "\ufeff\r\n", "---\n", "{}"},
	"empty-name":                   {inVHost("queues: [{name: '${UNSET:-}'}]")},
	"empty-policy":                 {inVHost("policies: [{name: p, pattern: a, definition: {}}]")},
	"empty-routing-key":            {inQueue("bindings: [{exchange: amq.topic, routingKey: #\n}]"), inQueue("bindings: [{exchange: amq.topic, routingKeys: []}]")},
	"generated-name-collision":     {inVHost("queues: [{name: q, retry: [1s]}, {name: q.retry.step1}]"), inQueue("deadLetter: {queueName: q}")},
	"invalid-argument":             {inQueue("arguments: {a: }"), inQueue("arguments: {a: null}"), inQueue("bindings: [{exchange: amq.headers, headers: {a: }}]")},
	"invalid-dead-letter-ttl":      {inQueue("deadLetter: {ttl: soon}")},
	"invalid-debug-queue":          {"debugQueues: {enabled: true}\n" + inVHost("exchanges: [{name: x, type: x-consistent-hash, debugQueue: true}]")},
	"invalid-debug-queue-ttl":      {"debugQueues: {ttl: soon}"},
	"invalid-exchange-type":        {inVHost("exchanges: [{name: x, type: topc}]")},
	"invalid-location":             {"location:\n", "location: ${SET}", "location: a-b\n---\nlocation: A_B"},
	"invalid-name":                 {"virtualHosts: [{name: ..}]", inVHost(`queues: [{name: "a\nb"}]`), inVHost("permissions: [{user: .}]")},
	"invalid-partitions":           {inQueue("partitions: -1"), inQueue("partitions: 0"), inQueue("partitions: 2, bindings: [amq.topic]")},
	"invalid-password-hash":        {"users: [{name: u, passwordHash: '!'}]", "users: [{name: u, passwordHash: password}]"},
	"invalid-pattern":              {"defaultPermissions: {read: '^(billing'}"},
	"invalid-queue-delay":          {inQueue("delay: 5000")},
	"invalid-queue-ttl":            {inQueue("ttl: 30")},
	"invalid-queue-type":           {inQueue("type: lazy"), inQueue("arguments: {x-queue-type: lazy}")},
	"invalid-quorum-queue":         {inQueue("type: quorum, durable: false"), inQueue("type: quorum, exclusive: true")},
	"invalid-retry-delay":          {inQueue("retry: [5]")},
	"invalid-stream-queue":         {inQueue("type: stream, retry: [1s]")},
	"invalid-uri":                  {inVHost("federationUpstreams: [{name: f, uri: []}]"), inVHost("federationUpstreams: [{name: f, uri: 'http://h'}]")},
	"invalid-value":                {"naming: {queuePattern: '('}"},
	"invalid-variable":             {inQueue("ttl: '${A'"), inQueue("ttl: '${{ secrets.A }}'")},
	"mesh-without-locations":       {inVHost("mesh: {}")},
	"missing-binding-destination":  {inVHost("bindings: [{sourceExchange: amq.topic, destination: q}]")},
	"missing-decommission-vhost":   {"decommission: {virtualHosts: [{name: v, queues: [q]}]}"},
	"missing-federation-uri":       {inVHost("mesh: {}") + "---\n" + east + "---\nlocation: west\nbroker: {managementUrl: 'http://w.invalid'}"},
	"missing-key":                  {inVHost("queues: [{ttl: 1s}], bindings: [{sourceExchange: amq.topic, destination: q}]")},
	"missing-location-address":     {"location: east"},
	"missing-retry-artifact":       {inVHost("exchanges: [{name: q.retry}], queues: [{name: q, retry: {autoGenerateArtifacts: false, steps: [1s]}}]")},
	"missing-source-exchange":      {inQueue("bindings: [gone]")},
	"name-too-long":                {inVHost("queues: [{name: " + strings.Repeat("é", 128) + "}]"), inVHost("queues: [{deadLetter: true, name: " + strings.Repeat("a", 253) + "}]")},
	"queue-type-argument-mismatch": {inQueue("type: quorum, arguments: {x-queue-type: classic}")},
	"reserved-name":                {inVHost("queues: [{name: amq.q}]"), inQueue("renamedFrom: amq.q"), inQueue("renamedFrom: sprmq.migration.q"), "decommission: {virtualHosts: [{name: /, delete: true}]}"},
	"invalid-rename":               {inQueue("renamedFrom: q, retry: [1s]"), inQueue("renamedFrom: old, type: stream")},
	"rename-conflict": {
		inVHost("queues: [{name: q, renamedFrom: old, retry: [1s]}, {name: old, retry: [1s]}]"),
		inVHost("queues: [{name: q, renamedFrom: old, partitions: 2}, {name: old}]"),
		inVHost("queues: [{name: q, renamedFrom: old, retry: [1s]}, {name: r, renamedFrom: old, retry: [1s]}]"),
		inVHost("queues: [{name: q, renamedFrom: old, deadLetter: true}, {name: r, deadLetter: {queueName: old.dlq}}]"),
		inQueue("renamedFrom: old") + "decommission: {virtualHosts: [{name: v, queues: [old]}]}",
		inQueue("renamedFrom: old, deadLetter: true") + "decommission: {virtualHosts: [{name: v, exchanges: [old.dlx]}]}",
	},
	"old-name-in-use": {
		inVHost("queues: [{name: q, renamedFrom: old}, {name: r, deadLetter: {destinationType: queue, queueName: old}}]"),
		inVHost("queues: [{name: q, renamedFrom: old, deadLetter: true}, {name: r, arguments: {x-dead-letter-exchange: old.dlx}}]"),
		inVHost("queues: [{name: q, renamedFrom: old}, {name: r}], policies: [{name: p, pattern: '.', definition: {dead-letter-exchange: '', dead-letter-routing-key: old}}]"),
		inVHost("queues: [{name: q, renamedFrom: old, deadLetter: true}], exchanges: [{name: x, arguments: {alternate-exchange: old.dlx}}]"),
		inVHost("queues: [{name: q, renamedFrom: old}], bindings: [{sourceExchange: amq.topic, destination: old}]"),
		inVHost("queues: [{name: q, renamedFrom: old}], tests: [{exchange: amq.topic, expect: [old]}]"),
		inVHost("queues: [{name: q, renamedFrom: old}], shovels: [{name: s, sourceUri: 'amqp:///v', destinationUri: 'amqp://far.invalid/v', options: {src-queue: old, dest-queue: old}}]"),
	},
	"retry-alternate-exchange":   {inVHost("queues: [{name: q, retry: [1s]}], policies: [{name: p, pattern: '.*', definition: {alternate-exchange: x}}]")},
	"retry-missing-steps":        {inQueue("retry: true"), inQueue("retry: []")},
	"retry-requires-dead-letter": {inQueue("retry: [1s], deadLetter: false")},
	"secret-variable":            {inVHost("description: '${INPUT_PASSWORD}'"), inQueue("ttl: '${SPHERE_RABBITMQ_LOCATION_A_PASSWORD}'"), inVHost("federationUpstreams: [{name: f, uri: 'amqp://h/${SPHERE_RABBITMQ_PASSWORD}'}]")},
	"too-complex":                {aliasChain("[LAST, LAST]", 40), aliasChain("{<<: LAST}", 100), "a: &a [*a]", "x-deep: " + strings.Repeat("[", 100) + strings.Repeat("]", 100)},
	"unknown-key":                {"virtualhosts: []", inVHost("queues: [{nam: q}]"), inQueue("x-max-length: 5"), inVHost("queueDefaults: {renamedFrom: old}")},
	"unknown-tag":                {inQueue("ttl: !env TTL")},
	"unset-variable":             {inQueue("ttl: '${UNSET}'"), "variables: {A: '${B}', B: '${A}'}\n" + inQueue("ttl: '${A}'")},
	"uri-in-options":             {inVHost("federationUpstreams: [{name: f, uri: 'amqp://', options: {uri: x}}]")},
	"wrong-type":                 {"<html>Sign in</html>", "virtualHosts: {name: v}", inQueue("durable: maybe"), inQueue("arguments: {x-max-length: many}")},
	"yaml-syntax":                {"virtualHosts:\n\t- name: v", "a: [", "a: b\n# caf\xe9\n", inQueue("ttl: ${FIVE}s")},
}

func TestEachFaultGetsOneDiagnostic(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/file-format.md")
	if err != nil {
		t.Error(err)
	}
	for code, texts := range faultyFiles {
		if family, _, _ := strings.Cut(code, "-"); !strings.Contains(string(manual), "`"+code+"`") && !strings.Contains(string(manual), "`"+family+"-KIND") {
			t.Errorf("the manual lacks %s", code)
		}
		for _, text := range texts {
			m := loadTexts(text)
			if codesOf(m) != code || m.Valid() {
				t.Errorf("%.200q gave %v, want %s", text, m.Diagnostics, code)
			} else if d := m.Diagnostics[0]; d.File != "1.yaml" || d.Line == 0 || d.Column == 0 || d.Remedy == "" {
				t.Errorf("%.200q gave %v, which lacks a place or a remedy", text, d)
			}
		}
	}
}

func TestAllFaultsComeInOnePass(t *testing.T) {
	m := loadTexts(`virtualHosts:
  - name: v
    exchanges:
      - name: orders
        type: topc
    queues:
      - name: q
        tll: 5s
        durable: ${UNSET}
        bindings:
          - exchange: order
`, "users: u")
	var got []string
	for _, d := range m.Diagnostics {
		got = append(got, fmt.Sprintf("%s %s %q %.22s", d.Position, d.Code, d.SourceLine[d.Caret-1:], d.Remedy))
	}
	want := `1.yaml:5:15 invalid-exchange-type "topc" did you mean "topic"?
1.yaml:8:9 unknown-key "tll: 5s" did you mean "ttl"?
1.yaml:9:18 unset-variable "${UNSET}" set it in the environm
1.yaml:11:23 missing-source-exchange "order" did you mean "orders"?
2.yaml:1:8 wrong-type "u" start each entry with `
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestNoDiagnosticShowsASecret(t *testing.T) {
	const user = "users:\n  - name: u\n"
	upstream := func(uri string) string { return inVHost("federationUpstreams: [{name: f, uri: " + uri + "}]") }
	for _, text := range []string{
		user + "    pasword: hunter2",
		user + "    password: a\n    password: hunter2",
		user + "    password: *hunter2",
		user + "    password: !hunter2 x",
		user + "    password: @hunter2",
		user + "    password: a: hunter2",
		user + "    password: [hunter2]",
		user + "    password: hunter2${",
		user + "    password:\n      @hunter2",
		user + "    password hunter2\n    tags: []",
		user + "    passwordHash: hunter2",
		"users: [{password: hunter2, name: ]",
		"users: [{name: u, password:hunter2}]",
		"users: [{name: u, password hunter2}]",
		"users: [{name: u, password: a,hunter2}]",
		"variables:\n  PW: @hunter2",
		"variables: {PW: hunter2",
		"variables:\n  PW: a\n  PW: hunter2",
		"broker: {managementUrl: 'http://u:hunter2@h', typo: 1}",
		"variables: {A: '${SPHERE_RABBITMQ_PASSWORD}'}\n" + inQueue("ttl: '${A}'"),
		upstream("'u:hunter2@h'"),
		upstream("'amqp://u:a hunter2@h'"),
		upstream("'amqp://u:a hunter2@h"),
		"virtualHosts:\n- name: v\n  shovels:\n  - sourceUri:\n    - amqp://\n    - @hunter2",
	} {
		if m := loadTexts(text); m.Valid() || strings.Contains(fmt.Sprintf("%#v", m.Diagnostics), secret) {
			t.Errorf("%q gave %#v", text, m.Diagnostics)
		}
	}
}
