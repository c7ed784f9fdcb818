package manifest_test

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// FuzzFile holds that a fault has a code and a remedy, and that a valid file's routing survives writing.
func FuzzFile(f *testing.F) {
	f.Add(clean)
	f.Add(inQueue("retry: [1s], delay: 1s, arguments: {a: [1, {b: 2.5}]}, bindings: [{exchange: amq.match, headers: {a: b}}]"))
	for _, texts := range faultyFiles {
		f.Add(texts[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		m := loadTexts(text)
		for _, d := range m.Diagnostics {
			if d.Code == "" || d.Remedy == "" || d.File == "" || strings.ContainsAny(d.String()+d.SourceLine, "\n\r\x1b") {
				t.Errorf("got %#v", d)
			}
		}
		if m.Valid() {
			roundTrip(t, m.Topology.Filter(func(object topology.Object) bool {
				kind := object.Ref().Kind
				return kind.Immutable || kind == topology.KindBinding || kind == topology.KindVHost
			}))
		}
	})
}

// FuzzVariables holds that any text can be escaped, and that none shows one of our own secrets.
func FuzzVariables(f *testing.F) {
	for _, seed := range []string{"${A}", "$${A}", "${UNSET:-${SPHERE_RABBITMQ_PASSWORD}}", "${B:-${B}}$", "${"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, text, definition string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text+definition, "hH") { // the secret has an h
			return
		}
		describedAs := func(text string) string {
			m := loadTexts("variables: {A: " + strconv.QuoteToASCII(definition) + "}\n" + inVHost("description: "+strconv.QuoteToASCII(text)))
			if vhost, _ := m.Topology.Get(topology.VHostRef("v")).(*topology.VHost); m.Valid() {
				return *vhost.Description
			}
			return codesOf(m)
		}
		if got := describedAs(strings.ReplaceAll(text, "${", "$${")); got != text {
			t.Errorf("escaped, it reads %q", got)
		}
		if strings.Contains(describedAs(text), secret) {
			t.Error("the secret shows")
		}
	})
}

// FuzzDuration holds that a duration which reads is in range, and reads the same once written.
func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"1d2h3m4s5ms", "1.02:03:04.5", "24:00:00", "30", "0.0001s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m := loadTexts(inQueue("ttl: " + strconv.QuoteToASCII(text)))
		if !m.Valid() {
			return
		}
		if ttl, set := m.Topology.Queue("v", "q").Arguments.Int(topology.ArgMessageTTL); set {
			again, _ := mustLoad(t, inQueue("ttl: "+manifest.Duration(ttl).String())).Topology.Queue("v", "q").Arguments.Int(topology.ArgMessageTTL)
			if ttl <= 0 || again != ttl {
				t.Errorf("it reads %d, and then %d", ttl, again)
			}
		}
	})
}
