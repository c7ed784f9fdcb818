package importer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/importer"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const secret = "hunter2-secret"

func files(namesAndTexts ...string) (all []manifest.File) {
	for pair := range slices.Chunk(namesAndTexts, 2) {
		all = append(all, manifest.File{Name: pair[0], Content: []byte(pair[1])})
	}
	return all
}

func load(t *testing.T, result *importer.Result) *manifest.Manifest {
	t.Helper()
	m := manifest.Load(files("imported.yaml", string(result.YAML)), func(string) string { return "given" })
	if !m.Valid() {
		t.Fatalf("%v in\n%s", m.Diagnostics, result.YAML)
	}
	return m
}

func mustImport(t *testing.T, options importer.Options, namesAndTexts ...string) *importer.Result {
	t.Helper()
	result, err := importer.Import(files(namesAndTexts...), options)
	if err != nil {
		t.Fatal(err)
	}
	if shown := fmt.Sprintf("%s %v", result.YAML, result.Notes); strings.Contains(shown, secret) {
		t.Errorf("a password shows in\n%s", shown)
	}
	return result
}

// wantObjects compares a line for each object, with the properties that are not false or empty.
func wantObjects(t *testing.T, m *manifest.Manifest, want string) {
	t.Helper()
	var lines []string
	for _, object := range slices.SortedFunc(slices.Values(m.Topology.Objects()), func(a, b topology.Object) int { return a.Ref().Compare(b.Ref()) }) {
		words := []string{object.Ref().String()}
		for _, field := range topology.DiffFields(nil, object.Fields()) {
			if value := strings.Trim(field.To.String(), `"`); value != "false" && value != "[]" && value != "" {
				words = append(words, strings.TrimPrefix(field.Path, "arguments.")+"="+value)
			}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	if got := strings.Join(lines, "\n"); got != strings.TrimSpace(want) {
		t.Errorf("got\n%s\nwant%s", got, want)
	}
}

func wantNotes(t *testing.T, result *importer.Result, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !slices.ContainsFunc(result.Notes, func(n importer.Note) bool { return strings.Contains(n.String(), part) }) {
			t.Errorf("no note says %q", part)
		}
	}
	if t.Failed() || len(result.Notes) != len(parts) {
		t.Errorf("the notes are %q", result.Notes)
	}
}

const definitions = `{"rabbit_version": "3.12.0",
 "vhosts": [{"name": "shop", "metadata": {"description": "Shop", "tags": ["eu"], "default_queue_type": "quorum"}}],
 "users": [{"name": "app", "password": "` + secret + `", "tags": "management, monitoring", "limits": {"max-channels": 5}}],
 "permissions": [{"user": "app", "vhost": "shop", "configure": "", "write": ".*", "read": "^orders$"}],
 "topic_permissions": [{"user": "app", "vhost": "shop", "exchange": "events", "write": "^a", "read": "^b"}],
 "global_parameters": [{"name": "cluster_name", "value": "c"}],
 "policies": [{"vhost": "shop", "name": "ha", "pattern": ".*", "priority": 2, "definition": {"ha-mode": "all", "max-length": 9}}],
 "parameters": [
  {"vhost": "shop", "component": "vhost-limits", "name": "limits", "value": {"max-queues": 10}},
  {"vhost": "shop", "component": "operator_policy", "name": "cap", "value": {"pattern": "^o", "apply-to": "queues", "definition": {"max-length": 99}}},
  {"vhost": "shop", "component": "federation-upstream", "name": "up", "value": {"uri": "amqp://u:a ` + secret + `@up.invalid", "expires": 5}},
  {"vhost": "shop", "component": "federation-upstream-set", "name": "set", "value": [{"upstream": "up"}]}],
 "exchanges": [{"name": "events", "vhost": "shop", "type": "headers", "durable": true, "arguments": []},
  {"name": "amq.rabbitmq.trace", "vhost": "shop", "type": "topic", "durable": true}],
 "queues": [{"name": "orders", "vhost": "shop", "durable": true, "arguments": {"x-max-length": 9007199254740993}},
  {"name": "${odd one} ", "vhost": "shop", "durable": false},
  {"name": "federation: a -> b", "vhost": "shop", "durable": true, "arguments": {"x-internal-purpose": "federation"}}],
 "bindings": [{"source": "events", "vhost": "shop", "destination": "orders", "destination_type": "queue", "arguments": {"tier": 2, "code": "2"}},
  {"source": "amq.topic", "vhost": "shop", "destination": "events", "destination_type": "exchange", "routing_key": "#"},
  {"source": "events", "vhost": "shop", "destination": "gone", "destination_type": "queue"}]}`

func TestDefinitions(t *testing.T) {
	result := mustImport(t, importer.Options{}, "d.json", definitions)
	wantObjects(t, load(t, result), `
user app password=(hidden) tags=["management", "monitoring"]
vhost shop defaultQueueType=quorum description=Shop tags=["eu"]
permission app read=^orders$ write=.*
topic permission app on events read=^b write=^a
limits of vhost shop max-queues=10
policy ha apply-to=all definition.max-length=9 pattern=.* priority=2
operator policy cap apply-to=queues definition.max-length=99 pattern=^o priority=0
exchange events durable=true type=headers
queue "${odd one} " type=classic
queue orders x-max-length=9007199254740993 durable=true type=quorum
binding amq.topic -> exchange events (#)
binding events -> orders {code: "2", tier: 2}
federation upstream up options.expires=5 uri=["amqp://***@up.invalid"]`)
	wantNotes(t, result, "users[0].limits", "ha-mode", "federation-upstream-set", "cluster_name", "amq.rabbitmq.trace", "federation: a -> b", "there is no queue gone", "${odd one}")
	if want := []string{"RABBITMQ_APP_PASSWORD", "RABBITMQ_UP_URI_CREDENTIALS"}; !slices.Equal(result.Variables, want) {
		t.Errorf("the variables are %q", result.Variables)
	}
}

func TestDefinitionsOfOneVHost(t *testing.T) {
	const queues = `"queues": [{"name": "q", "durable": true}]}`
	for _, tc := range []struct {
		text, option, want string
		notes              []string
	}{
		{`{` + queues, "", "/", []string{"does not name it"}},
		{`{` + queues, "shop", "shop", nil},
		{`{"original_vhost_name": "old", ` + queues, "", "old", nil},
		{`{"original_vhost_name": "old", ` + queues, "shop", "shop", nil},
	} {
		result := mustImport(t, importer.Options{VHost: tc.option}, "d.json", tc.text)
		wantObjects(t, load(t, result), "vhost "+tc.want+"\nqueue q durable=true type=classic")
		wantNotes(t, result, tc.notes...)
	}
}

func TestHashFromBeforeAlgorithmsWereNamed(t *testing.T) {
	// The salt 01 02 03 04, and the MD5 of it and "old".
	result := mustImport(t, importer.Options{}, "d.json", `{"rabbit_version": "3.5.3", "users": [{"name": "u", "password_hash": "AQIDBGxb0KNJl2lwiTXCqEm6tzM=", "tags": ""}]}`)
	if user := load(t, result).Topology.Get(topology.UserRef("u")).(*topology.User); !user.Accepts("old") || user.Accepts("new") {
		t.Errorf("the password does not carry over:\n%s", result.YAML)
	}
}

const toolkit = `
shop:
  parameters: {with_dl: true}
  permissions:
    app: {read: .*}
  exchanges:
    in: {durable: true, with_unroutable: true}
    loose:
  queues:
    mail:
      durable: true
      with_dl: false
      delay: 500
      colour: red
      bindings: ["in:old", {exchange: in, routing_key: 7}, {exchange: loose, x-match: any, matches: {a: 1}}]
    sms: {durable: true, with_dl: false, retries: [5, 5, 60]}
`

func TestToolkitNames(t *testing.T) {
	result := mustImport(t, importer.Options{}, "shop.yml", toolkit)
	wantObjects(t, load(t, result), `
user app password=(hidden)
vhost shop
permission app read=.*
exchange delay durable=true type=direct
exchange dl alternate-exchange=unroutable durable=true type=direct
exchange in alternate-exchange=unroutable durable=true type=direct
exchange loose type=direct
exchange retry alternate-exchange=unroutable durable=true type=topic
exchange unroutable durable=true type=fanout
queue mail durable=true type=classic
queue mail_delay_500 x-dead-letter-exchange=delay x-dead-letter-routing-key=mail x-message-ttl=500 durable=true type=classic
queue sms x-dead-letter-exchange=dl x-dead-letter-routing-key=sms durable=true type=classic
queue sms_dl durable=true type=classic
queue sms_retry_5 x-dead-letter-exchange=retry x-dead-letter-routing-key=sms x-message-ttl=5000 durable=true type=classic
queue sms_retry_60 x-dead-letter-exchange=retry x-dead-letter-routing-key=sms x-message-ttl=60000 durable=true type=classic
queue unroutable durable=true type=classic
binding delay -> mail (mail)
binding dl -> sms_dl (sms)
binding in -> mail_delay_500 (7)
binding in -> mail_delay_500 (old)
binding loose -> mail_delay_500 {a: 1, x-match: "any"}
binding retry -> sms (sms)
binding retry -> sms_retry_5 (sms_retry_1)
binding retry -> sms_retry_5 (sms_retry_2)
binding retry -> sms_retry_60 (sms_retry_3)
binding unroutable -> unroutable`)
	wantNotes(t, result, "shop.queues.mail.colour", "user app: added with createOnly")
}

func TestToolkitQueueTypeReachesGeneratedQueues(t *testing.T) {
	result := mustImport(t, importer.Options{}, "v.yml", "v: {parameters: {with_dl: true, queue_type: quorum}, queues: {q: {durable: true, retries: [1], delay: 1}}}")
	queues := slices.Collect(topology.All[*topology.Queue](load(t, result).Topology))
	if len(queues) != 5 || slices.ContainsFunc(queues, func(q *topology.Queue) bool { return q.Type != topology.Quorum }) {
		t.Errorf("want five quorum queues:\n%s", result.YAML)
	}
}

func TestFederationFolder(t *testing.T) {
	result := mustImport(t, importer.Options{}, "f/global.yml", `
locations: {east: [e1.invalid, e2.invalid], west: [w1.invalid]}
federation: {enabled: true, strategy: full, upstream: {expires: 5}}
admin: {login: root, password: `+secret+`}
users: [{login: app, password: `+secret+`, overwrite: false, permissions: {configure: ^tmp}}]
defaultPermissions: {read: .*}`,
		"f/shared.yml", "shop: {exchanges: {in: {durable: true}}}",
		"f/west.yml", "shop: {queues: {q: {durable: true, bindings: [{exchange: in}]}}}",
		"f/stray.yml", "other: {queues: {q: {durable: true}}}")
	wantNotes(t, result, "stray.yml", "east: no file", "east: its hosts")
	west := load(t, result).Locations[1]
	wantObjects(t, west, `
user app password=(hidden)
vhost shop
permission app configure=^tmp read=.*
exchange in durable=true type=direct
queue q durable=true type=classic
binding in -> q
federation upstream e1.invalid options.expires=5 options.trust-user-id=true uri=["amqp://***@e1.invalid/shop"]
federation upstream e2.invalid options.expires=5 options.trust-user-id=true uri=["amqp://***@e2.invalid/shop"]`)
	if user := west.Topology.Get(topology.UserRef("app")).(*topology.User); !user.CreateOnly || west.Broker.ManagementURL != "http://w1.invalid:15672" || west.Broker.Username != "root" {
		t.Errorf("got\n%s", result.YAML)
	}
}

const appSettings = `{
  // .NET allows comments
  "Url": "http://kept.invalid/*", /* and trailing commas */
  "RabbitMq": {"HostName": "h", "VirtualHost": "shop", "Password": "` + secret + `",},
  "Messaging": {"Orders": {"type": "topic", "Durable": "False", "Queues": [
    {"Name": "all", "RoutingKeys": ["a.#", "b"], "Arguments": {"x-max-length": "5", "own": 5}},
    {"name": "by-name"},
    {"Name": "mine", "Exclusive": true},
  ]}}
}`

func TestAppSettings(t *testing.T) {
	result := mustImport(t, importer.Options{}, "appsettings.json", appSettings)
	m := load(t, result)
	wantObjects(t, m, `
vhost shop
exchange Orders type=topic
exchange default.dlx.exchange durable=true type=direct
queue all own=5 x-max-length=5 durable=true type=classic
queue by-name durable=true type=classic
binding Orders -> all (a.#)
binding Orders -> all (b)
binding Orders -> by-name (by-name)`)
	if got := m.Topology.Queue("shop", "all").Arguments.String(); got != `{own: "5", x-max-length: 5}` {
		t.Errorf("the arguments are %s", got)
	}
	wantNotes(t, result, "RabbitMq: left out", "AddExchange", "RequeueFailedMessages", "exclusive")
}

func TestAppSettingsExchangeNames(t *testing.T) {
	for _, given := range []string{"shop.orders", "orders=shop.orders"} {
		result := mustImport(t, importer.Options{Exchanges: []string{given}}, "appsettings.json", appSettings)
		if load(t, result).Topology.Exchange("shop", "shop.orders") == nil {
			t.Errorf("%s gave\n%s", given, result.YAML)
		}
	}
	if _, err := importer.Import(files("appsettings.json", appSettings), importer.Options{Exchanges: []string{"Typo=x"}}); err == nil {
		t.Error("a name for no section passed")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, clean := range []string{definitions, toolkit, appSettings} {
		wide := []byte{0xff, 0xfe}
		for _, unit := range utf16.Encode([]rune(clean)) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		want := mustImport(t, importer.Options{}, "file", clean).YAML
		for name, text := range map[string]string{"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": string(wide)} {
			if got := mustImport(t, importer.Options{}, "file", text).YAML; string(got) != string(want) {
				t.Errorf("with %s:\n%s\nwant\n%s", name, got, want)
			}
		}
	}
}

func TestBadInput(t *testing.T) {
	for text, want := range map[string]string{
		"":                                          "empty",
		"<html>Sign in</html>":                      "this is no RabbitMQ definitions export",
		`{"Logging": {}}`:                           "this is no RabbitMQ definitions export",
		"virtualHosts: [{name: v}]":                 "a sprmq topology already",
		"{\n\"queues\": [\n{\"name\" 1}]}":          "in:3:9: not valid JSON",
		`{"queues": ["q"]}`:                         "queues[0]: this must be a block of keys",
		"v: {queues: {q: {retries: [5s]}}}":         "v.queues.q.retries: this must be a whole number",
		"v: {queues: {q: {durable: no}}}":           "v.queues.q.durable: the tool and a reader may take this differently",
		"v:\n queues:\n  q: {}\n  q: {}":            `in:4:3: the key "q" is given twice`,
		"v: {queues: {q: {bindings: [{}]}}}":        "the binding has no exchange",
		`{"bindings": [{"destination_type": "q"}]}`: "must be queue or exchange",
		"a: &a [*a]":                                "contains itself",
		"locations: {a: [h]}\nadmin: u:" + secret:   "admin: this must be a block of keys",
	} {
		if _, err := importer.Import(files("in", text), importer.Options{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

// FuzzImport holds that whatever imports is a valid file.
func FuzzImport(f *testing.F) {
	for _, seed := range []string{definitions, toolkit, appSettings, "locations: {a: [h], b: [i]}\nfederation: {enabled: true, strategy: full}\nusers: [{login: u}]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if result, err := importer.Import(files("in", text), importer.Options{}); err == nil {
			load(t, result)
		}
	})
}
