package report

import (
	"encoding/json"
	"maps"
	"testing"

	"go.yaml.in/yaml/v4"
	"pgregory.net/rapid"

	"github.com/sphere-rabbitmq/sprmq/actions"
)

func TestYAMLKeepsNumbersAndTypes(t *testing.T) {
	got, err := YAML(`{"big": 9223372036854775807, "float": 2.0, "list": [1, true, null], "texts": ["on", "1.10", "010", "", "a b", "$0"]}`)
	const want = `---
big: 9223372036854775807
float: 2.0
list:
- 1
- true
- null
texts:
- "on"
- "1.10"
- "010"
- ""
- a b
- "$0"
`
	if err != nil || got != want {
		t.Fatalf("got %v\n%s", err, got)
	}
}

func TestYAMLKeepsAnyTextAndIssuesNoCommand(t *testing.T) {
	pieces := []string{"::", "##[", "\n", "\r", " ", "\\", `"`, "$0", "<<", "-", ".", "1", "e", "_", "null", "\x7f", "\u0085", "\u2028", "\ufeff", "é😀"}
	text := rapid.Custom(func(t *rapid.T) (text string) {
		for _, piece := range rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 20).Draw(t, "pieces") {
			text += piece
		}
		return text
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(text, text).Draw(t, "document")
		document, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		written, err := YAML(string(document))
		if err != nil {
			t.Fatal(err)
		}
		written = actions.DefuseJSON(written)
		if actions.Defuse(written) != written {
			t.Fatalf("a runner would obey:\n%s", written)
		}
		var got map[string]string
		if err := yaml.Unmarshal([]byte(written), &got); err != nil || !maps.Equal(got, want) {
			t.Fatalf("got %q, %v from:\n%s", got, err, written)
		}
	})
}
