package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/importer"
)

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i+1)
	}
	return text.String()
}

func TestLimitsHoldForAnImportAsAWhole(t *testing.T) {
	aliased := func(key, item string, items, queues int) string {
		return "v:\n queues:\n  q: {" + key + ": &a [" + numbered(item, items) + "]}\n" + numbered("  q%d: {"+key+": *a}\n", queues)
	}
	wantFailures(t, map[string]string{
		aliased("bindings", "'amq.topic:%d',", 20_000, 1000):       "2000000 values",
		aliased("retries", "%d,", 1000, 100):                       "200000 objects",
		strings.Repeat("- a\n", 2_000_000):                         "keys and list entries",
		`{"queues": [` + strings.Repeat("{},", 1_000_000) + "{}]}": "2000000 values",
		"locations:\n" + numbered("  l%d: [h.invalid]\n", 65):      "more than 64",
	})

	var many []string
	for i := range 20 {
		many = append(many, fmt.Sprint(i, ".yml"), aliased("bindings", "'amq.topic:%d',", 1000, 150))
	}
	if _, err := importer.Import(files(many...), importer.Options{}); !strings.Contains(fmt.Sprint(err), "2000000 values") {
		t.Errorf("twenty files gave %v", err)
	}
}
