package actions

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// commands counts the lines that a runner would obey.
func commands(log string) (count int) {
	for line := range strings.FieldsFuncSeq(log, func(r rune) bool { return r == '\r' || r == '\n' }) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") || strings.Contains(line, "##vso[") {
			count++
		}
	}
	return count
}

func TestNoTextIssuesACommand(t *testing.T) {
	pieces := []string{"::", ":", "##[", "#", "[", "vso", "\n", "\r", " ", "\u00a0", "\\", "%0A", ",", "error"}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		if safe := Defuse(text); commands(safe) > 0 || commands(text) == 0 && safe != text {
			t.Fatalf("Defuse gave %q", safe)
		}

		encoded, _ := json.Marshal(text)
		var decoded string
		if safe := DefuseJSON(string(encoded)); commands(safe) > 0 || json.Unmarshal([]byte(safe), &decoded) != nil || decoded != text {
			t.Fatalf("DefuseJSON gave %s", safe)
		}

		var log strings.Builder
		Annotate(&log, []topology.Diagnostic{{Severity: topology.Error, Code: "code", Position: topology.Position{File: text}, Message: text}})
		head, _, _ := strings.Cut(log.String()[2:], "::")
		if commands(log.String()) != 1 || strings.Count(head, ",") != 1 || !strings.HasSuffix(head, ",title=code") {
			t.Fatalf("Annotate gave %q", log.String())
		}
	})
}
