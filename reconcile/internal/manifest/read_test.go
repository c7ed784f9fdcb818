package manifest_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
)

func TestNamesKeepWhatWasTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"1.10": "1.10", "on": "on", "010": "010", "2024-01-02": "2024-01-02", "1e3": "1e3", `" a "`: "a", `!!str " a "`: " a ", "é/ü": "é/ü",
		`"${SET}"`: "env", `"${OWN}"`: "own-env", `"${UNSET:-a${FIVE}}"`: "a5", `"$${SET}"`: "${SET}", `"$SET"`: "$SET", `"${FIVE:-x}"`: "5",
	} {
		m := mustLoad(t, "variables: {OWN: 'own-${SET}', FIVE: null}\n"+inVHost("queues: [{name: "+typed+"}]"))
		if m.Topology.Queue("v", want) == nil {
			t.Errorf("%s gave %s", typed, listing(m.Topology))
		}
	}
}

func TestArgumentTypes(t *testing.T) {
	m := mustLoad(t, `
virtualHosts:
  - name: v
    queues:
      - name: q
        durable: ${UNSET:-False}
        arguments:
          x-max-length: "50"
          x-dead-letter-routing-key: 404
          x-single-active-consumer: "true"
          a: ${FIVE}
          b: "${FIVE}"
          c: [1.0, on, {d: true}]
`)
	wantListing(t, m, `queue q a=5 b="5" c=[1.0, "on", {d: true}] dlk="404" x-max-length=50 x-single-active-consumer=true durable=false`)
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]int64{
		"250ms": 250, "30s": 30_000, "1h30m": 5_400_000, "1h 30m": 5_400_000, "1.5h": 5_400_000, "7d": 604_800_000,
		"00:30": 1_800_000, "00:00:05": 5000, "00:00:00.2506": 251, "1.02:00:00": 93_600_000, "1:02:00:00": 93_600_000,
	} {
		if got, _ := mustLoad(t, inQueue("ttl: '"+text+"'")).Topology.Queue("v", "q").Arguments.Int("x-message-ttl"); got != want {
			t.Errorf("%s gave %d, want %d", text, got, want)
		}
	}
	for text, want := range map[string]string{
		"30": "30 days as a .NET TimeSpan, but 30 milliseconds", "24:00:00": "24 days as a .NET TimeSpan, but 24 hours",
		"0s": "out of range", "9999d": "out of range", "-5s": "not a duration", "5M": "not a duration", "00:61": "not a duration", "1,5h": "not a duration",
	} {
		if got := loadTexts(inQueue("ttl: '" + text + "'")).Diagnostics; len(got) != 1 || !strings.Contains(got[0].Message, want) {
			t.Errorf("%s gave %v, want %q", text, got, want)
		}
	}
}

const clean = `virtualHosts:
  - name: v
    queues:
      - name: a
        type: quorum
        ttl: 5s
      - name: b
        type: quorum
        ttl: 9s
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	a, b := inVHost("queues: [{name: a, type: quorum, ttl: 5s}]"), inVHost("queues: [{name: b, type: quorum, ttl: 9s}]")
	for name, texts := range map[string][]string{
		"BOM": {"\ufeff" + clean}, "CRLF": {strings.ReplaceAll(clean, "\n", "\r\n")}, "UTF-16": {string(wide)},
		"documents":       {"---\n" + a + "---\n# nothing\n---\n" + b + "...\n"},
		"files":           {b, a},
		"files that meet": {clean, a},
		"anchors":         {"x-base: &base {type: quorum, ttl: 5s}\n" + inVHost("queues: [{<<: *base, name: a}, {ttl: 9s, <<: [*base], name: b}]")},
		"JSON":            {"{\n\t\"$schema\": \"s\",\n\t\"virtualHosts\": [{\"name\": \"v\", \"queues\": [{\"name\": \"a\", \"type\": \"quorum\", \"ttl\": \"5s\"}]}]\n}", b},
	} {
		t.Run(name, func(t *testing.T) {
			wantListing(t, mustLoad(t, texts...), "queue a ttl=5000 type=\"quorum\"\nqueue b ttl=9000 type=\"quorum\"")
		})
	}
}

func TestFilesShareVariablesAndObjects(t *testing.T) {
	m := mustLoad(t, inQueue("bindings: ['${IN}']"), "variables: {IN: in}\n"+inVHost("queueDefaults: {type: quorum}, exchanges: [{name: in}]"))
	wantListing(t, m, "exchange in type=\"topic\"\nqueue q type=\"quorum\"\nbinding in -> q (q)")
}

func TestConflictsNameBothPlaces(t *testing.T) {
	for _, tc := range [][3]string{
		{inQueue("ttl: 1s"), inQueue("ttl: 2s"), "duplicate-queue"},
		{inVHost("description: a"), inVHost("description: b"), "conflicting-setting"},
		{inVHost("unroutable: true"), inVHost("unroutable: false"), "conflicting-setting"},
		{"variables: {A: a}", "variables: {A: b}", "conflicting-setting"},
		{"users: [{name: u, password: a}]", "users: [{name: u, password: b}]", "duplicate-user"},
		{"users: [{name: u, createOnly: true}]", "users: [{name: u}]", "duplicate-user"},
		{"users: [{name: u, permissions: {read: a}}]", "users: [{name: u, permissions: {read: b}}]", "duplicate-user"},
		{inQueue("delay: 1s"), inQueue("ttl: ''"), "duplicate-queue"},
		{inQueue("partitions: 2"), inQueue("partitions: 3"), "duplicate-queue"},
		{inQueue("retry: [1s]"), inQueue("retry: [1s, 2s]"), "duplicate-queue"},
	} {
		got := loadTexts(tc[0], tc[1]).Diagnostics
		if len(got) != 1 || got[0].Code != tc[2] || got[0].File != "2.yaml" || !strings.Contains(got[0].Message, "1.yaml:") {
			t.Errorf("%q gave %v", tc, got)
		}
	}
}

func TestReadFiles(t *testing.T) {
	fsys := fstest.MapFS{
		"t/a.yaml": {}, "t/sub/b.YML": {}, "t/notes.md": {}, "t/..data/a.yaml": {}, "other.json": {}, "none/x.txt": {},
		"big.yaml": {Data: make([]byte, manifest.MaxBytes+1)},
	}
	files, err := manifest.ReadFiles(fsys, []string{"./t/", "t/*.yaml", "other.json"})
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	if want := []string{"t/a.yaml", "t/sub/b.YML", "other.json"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %q, %v", names, err)
	}
	for pattern, want := range map[string]string{"gone.yaml": "no file matches", "none": "holds no .yaml", "big.yaml": "limit of 64 MB"} {
		if _, err := manifest.ReadFiles(fsys, []string{pattern}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", pattern, err)
		}
	}
}

func TestSphereCorpusLoads(t *testing.T) {
	corpus := os.Getenv("SPRMQ_CORPUS")
	if corpus == "" {
		t.Skip("SPRMQ_CORPUS is not set")
	}
	files, err := manifest.ReadFiles(nil, []string{filepath.Join(corpus, "sphere")})
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if m := manifest.Load([]manifest.File{file}, func(string) string { return "set" }); !m.Valid() || len(m.Topology.Objects()) == 0 {
			t.Errorf("%s: %v", file.Name, m.Diagnostics)
		}
	}
}
