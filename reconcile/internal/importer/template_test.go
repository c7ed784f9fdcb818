package importer_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/importer"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const template = `{"vhosts": [{"name": "${VHOST:-${STAGE}}"}],
 "users": [{"name": "${ADMIN}", "password": "${PASS}", "tags": "administrator"},
  {"name": "${APP}", "password_hash": "${HASH}", "hashing_algorithm": "rabbit_password_hashing_md5"},
  {"name": "plain", "password": "${OTHER:-` + secret + `}"}],
 "permissions": [{"user": "${ADMIN}", "vhost": "${VHOST:-${STAGE}}", "read": "^${STAGE}$"}],
 "parameters": [
  {"vhost": "${VHOST:-${STAGE}}", "component": "federation-upstream", "name": "a", "value": {"uri": "${URI}", "expires": "${N}"}},
  {"vhost": "${VHOST:-${STAGE}}", "component": "federation-upstream", "name": "b", "value": {"uri": "amqp://${APP}:${PASS}@h.invalid:${N}"}}],
 "exchanges": [{"name": "e", "vhost": "${VHOST:-${STAGE}}", "type": "${KIND}"}],
 "queues": [{"name": "${STAGE}.q", "vhost": "${VHOST:-${STAGE}}", "arguments": {"x-max-length": "${N}", "note": "${N}"}}LAST],
 "bindings": [{"source": "e", "vhost": "${VHOST:-${STAGE}}", "destination": "${STAGE}.q", "routing_key": "${APP}"}]}`

func TestTemplateKeepsItsVariables(t *testing.T) {
	values := map[string]string{
		"STAGE": "prod", "ADMIN": "root", "APP": "app", "PASS": "given", "HASH": "AQIDBGxb0KNJl2lwiTXCqEm6tzM=",
		"URI": "amqp://up.invalid", "N": "5", "KIND": "direct", "RABBITMQ_PLAIN_PASSWORD": "given",
	}
	// A queue that no file can hold makes the import check each object by itself.
	for _, last := range []string{"", `, {"name": "a\nb", "vhost": "${VHOST:-${STAGE}}"}`} {
		result := mustImport(t, importer.Options{}, "d.json", strings.Replace(template, "LAST", last, 1))
		m := manifest.Load(files("imported.yaml", string(result.YAML)), func(name string) string { return values[name] })
		if !m.Valid() {
			t.Fatalf("%v in\n%s", m.Diagnostics, result.YAML)
		}
		wantObjects(t, m, `
user app password=(hidden)
user plain password=(hidden)
user root password=(hidden) tags=["administrator"]
vhost prod
permission root read=^prod$
exchange e durable=true type=direct
queue prod.q note=5 x-max-length=5 durable=true type=classic
binding e -> prod.q (app)
federation upstream a options.expires=5 uri=["amqp://up.invalid"]
federation upstream b uri=["amqp://***@h.invalid:5"]`)
		if got := m.Topology.Queue("prod", "prod.q").Arguments.String(); got != `{note: "5", x-max-length: 5}` {
			t.Errorf("the arguments are %s", got)
		}
		said := slices.ContainsFunc(result.Notes, func(n importer.Note) bool { return n.Subject == "${ADMIN}" })
		if !said || !slices.Contains(result.Variables, "ADMIN") {
			t.Errorf("got the notes %q and the variables %q", result.Notes, result.Variables)
		}
	}
}

func TestTemplateThatCannotStayOne(t *testing.T) {
	wantFailures(t, map[string]string{
		`{"users": [{"name": "{{ admin }}", "tags": "administrator"}]}`: "users[0]: the user's name holds the placeholder",
		`{"permissions": [{"user": "$ADMIN", "vhost": "v"}]}`:           "holds the placeholder",
		`{"queues": [{"name": "q", "durable": "${D}"}]}`:                "queues[0].durable: import needs this value itself",
		`{"policies": [{"name": "p", "priority": ${P}}]}`:               "put the variable in quotes",
		"v: {queues: {q: {arguments: {a: !env A}}}}":                    "!tag",
	})
}

func TestImportSaysWhatItDropsOrChanges(t *testing.T) {
	queue := func(keys string) string { return `{"queues": [{"vhost": "v", ` + keys + `}]}` }
	for text, note := range map[string]string{
		queue(`"name": "{{ stage }}.q"`):                                                                            "kept as text",
		queue(`"name": "${STAGE-dev:x}.q"`):                                                                         "kept as text",
		queue(`"name": "q", "arguments": {"a": null}`):                                                              "arguments.a: left out: it is null",
		queue(`"name": "q", "arguments": {"a": 18446744073709551616}`):                                              "rounded",
		queue(`"name": "q", "type": "quorum", "durable": false`):                                                    "imported as classic",
		`{"vhosts": [{"name": "v", "metadata": {"protected_from_deletion": true}}]}`:                                "protected_from_deletion",
		`{"users": [{"name": "u", "password": "` + secret + `", "password_hash": "AQIDBGxb0KNJl2lwiTXCqEm6tzM="}]}`: "has a password_hash too",
		"v: {queues: {q: {arguments: {a: ~}}}}":                                                                     "arguments.a: left out: it is null",
		"v: {queues: {q: {bindings: [{exchange: amq.topic, routing_key: 1.10}]}}}":                                  "read as the number 1.1",
		"v: {queues: {q: {bindings: ['amq.topic:a:b']}}}":                                                           "second colon",
		"v: {queues: {q: {with_dl: true, arguments: {x-dead-letter-exchange: x}}}}":                                 `in place of "x"`,
		`{"Mq": {"VirtualHost": "v"}, "E": {"RequeueFailedMessages": false, "DeadLetterExchange": "x"}}`:            "nothing uses it",
	} {
		result := mustImport(t, importer.Options{}, "in", text)
		if !slices.ContainsFunc(result.Notes, func(n importer.Note) bool { return strings.Contains(n.String(), note) }) {
			t.Errorf("%s: the notes are %q, want %q", text, result.Notes, note)
		}
	}
	wantFailures(t, map[string]string{
		`{"queues": [{"name": "a"}], "queues": []}`: `the key "queues" is given twice`,
		"{\"queues\": [{\"name\": \"caf\xe9\"}]}":   "not UTF-8",
	})
}

func TestWholeNumbersWithAPointOrInQuotes(t *testing.T) {
	result := mustImport(t, importer.Options{}, "d.json", `{
 "policies": [{"vhost": "v", "name": "p", "pattern": "q", "priority": 2.0, "definition": {"max-length": 9.0}}],
 "queues": [{"vhost": "v", "name": "q", "arguments": {"x-message-ttl": "60000", "own": 2.0}}]}`)
	wantObjects(t, load(t, result), `
vhost v
policy p apply-to=all definition.max-length=9 pattern=q priority=2
queue q own=2.0 x-message-ttl=60000 durable=true type=classic`)
	wantNotes(t, result, "9.0 is written as 9", `"60000" is written as 60000`)
}

func TestUserWithoutAPasswordStaysWithoutOne(t *testing.T) {
	m := load(t, mustImport(t, importer.Options{}, "d.json", `{"users": [{"name": "off", "password_hash": ""}, {"name": "unsaid"}]}`))
	for user := range topology.All[*topology.User](m.Topology) {
		if user.NoPassword != (user.Name == "off") {
			t.Errorf("for %s, NoPassword is %t", user.Name, user.NoPassword)
		}
	}
}

func wantFailures(t *testing.T, wordsByText map[string]string) {
	t.Helper()
	for text, want := range wordsByText {
		if _, err := importer.Import(files("in", text), importer.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q gave %.500v, want %q", text, err, want)
		}
	}
}
