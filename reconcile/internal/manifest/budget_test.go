package manifest_test

import (
	"fmt"
	"strings"
	"testing"
)

// numbered repeats format, which takes a number, with separator between.
func numbered(format, separator string, count int) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, separator)
}

func locations(count int) string {
	return numbered("---\nlocation: l%d\nbroker: {managementUrl: 'http://h.invalid'}\n", "", count)
}

func queuesWithRetries(count int) string {
	return inVHost("queues: [" + numbered("{name: q%d, retry: [5s, 1m, 10m], bindings: [amq.topic]}", ",\n", count) + "]")
}

func TestLimitsHoldForTheRunAsAWhole(t *testing.T) {
	aliasedKeys := func(keys, queues int) string {
		return "x-keys: &keys [" + numbered("k%d", ",", keys) + "]\n" +
			inVHost("queues: ["+numbered("{name: q%d, bindings: [{exchange: amq.topic, routingKeys: *keys}]}", ",", queues)+"]")
	}
	var smallFiles []string
	for range 20 {
		smallFiles = append(smallFiles, aliasChain("[LAST, LAST]", 15))
	}
	mustLoad(t, smallFiles[0])
	megabyte := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		files []string
		says  string
	}{
		"aliased routing keys":           {[]string{aliasedKeys(20_000, 1000)}, "2000000 values"},
		"fewer aliased routing keys":     {[]string{aliasedKeys(2000, 600)}, "1000000 objects"},
		"small files of nested aliases":  {smallFiles, "2000000 values"},
		"locations of a large topology":  {[]string{queuesWithRetries(12_000), locations(16)}, "2000000 values"},
		"locations of a short large one": {[]string{inVHost("queues: [" + numbered("{name: q%d, partitions: 1000, retry: [1s]}", ",", 10) + "]"), locations(16)}, "1000000 objects"},
		"a flat list":                    {[]string{strings.Repeat("- a\n", 15_000_000)}, "keys and list entries"},
		"a flat list in brackets":        {[]string{"[" + strings.Repeat("a,", 1_000_000) + "a]"}, "keys and list entries"},
		"arguments copied to partitions": {[]string{inQueue("partitions: 1000, arguments: {a: " + megabyte + "}")}, "128 MB"},
		"a variable in each location":    {[]string{"variables: {A: " + megabyte + "}\n" + inVHost("description: '"+strings.Repeat("${A}", 10)+"'"), locations(16)}, "128 MB"},
		"more faults than anybody reads": {[]string{numbered("unknown%d: 1", "\n", 20_000)}, "10000 faults"},
	} {
		m := loadTexts(c.files...)
		if len(m.Diagnostics) == 0 || len(m.Topology.Objects()) > 0 || m.Locations != nil {
			t.Errorf("%s: it loaded, or a part did", name)
			continue
		}
		if last := m.Diagnostics[len(m.Diagnostics)-1]; last.Code != "too-complex" || last.Line == 0 || !strings.Contains(last.Message, c.says) {
			t.Errorf("%s: got %v, want %q", name, last, c.says)
		}
	}
}

func TestALargeTopologyIsWithinTheLimits(t *testing.T) {
	m := mustLoad(t, queuesWithRetries(10_000), locations(2))
	if got := len(m.Locations[1].Topology.Objects()); got != 1+13*10_000 {
		t.Errorf("got %d objects", got)
	}
}

func TestAFaultFarDownAFileQuotesItsLine(t *testing.T) {
	m := loadTexts(strings.Repeat("\n", 2500) + "typo: 1\n" + strings.Repeat("\n", 498) + "users:\n- name: u\n  password:\n    [" + secret + "]")
	if len(m.Diagnostics) != 2 || m.Diagnostics[0].SourceLine != "typo: 1" || m.Diagnostics[1].SourceLine != "    ***" {
		t.Errorf("got %#v", m.Diagnostics)
	}
}
