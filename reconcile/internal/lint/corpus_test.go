package lint_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// corpusFindings imports and validates a real file.
func corpusFindings(t *testing.T, name string) []topology.Diagnostic {
	t.Helper()
	corpus := os.Getenv("SPRMQ_CORPUS")
	if corpus == "" {
		t.Skip("SPRMQ_CORPUS is not set")
	}
	imported, err := reconcile.Import(reconcile.Options{Files: []string{filepath.Join(corpus, name)}})
	if err != nil {
		t.Fatal(err)
	}
	result, _ := reconcile.Validate(reconcile.Options{YAML: imported.YAML, Variables: func(string) string { return "user:secret" }})
	return result.Diagnostics
}

func TestFindsTheUnmatchedDeadLetterKeysOfEazepay(t *testing.T) {
	keys := map[string]int{}
	for _, d := range corpusFindings(t, "definitions/eazepay.json") {
		if _, key, found := strings.Cut(d.Message, "routes the key "); found && d.Code == "unroutable-dead-letters" {
			keys[strings.Fields(key)[0]]++
		}
	}
	if want := map[string]int{"transactions.failed": 2, "notifications.failed": 3, "fraud.failed": 1}; !maps.Equal(keys, want) {
		t.Errorf("got %v, want %v", keys, want)
	}
}

// Each of these findings is a real fault of its file, so one more is likely to be noise.
func TestCorpusGivesNoNoise(t *testing.T) {
	const nowhere, limit = "exchange-leads-nowhere", "delivery-limit-drops-messages"
	for name, want := range map[string][]string{
		"definitions/aurora.json":                     nil,
		"definitions/crypto-scout.json":               {"inapplicable-policy"},
		"definitions/czertainly.json":                 {nowhere},
		"definitions/localega-broker-federation.json": {nowhere},
		"definitions/localega-cega.json":              nil,
		"definitions/neo4j-graph-shovels.json":        {nowhere, "missing-dead-letter-exchange"},
		"definitions/ons-census.json":                 {nowhere},
		"definitions/ons-ssdc.json":                   {"unroutable-dead-letters"},
		"definitions/rabbit-validator-full.json":      {nowhere, nowhere},
		"toolkit/banditore.yml":                       nil,
		"toolkit/domisys-federation":                  nil,
		"toolkit/domisys-vhost.yml":                   nil,
		"toolkit/events.yml":                          nil,
		"toolkit/f43me.yml":                           nil,
		"toolkit/naoned-events.yml":                   {limit, limit, limit},
		"toolkit/swarrot-retry.yml":                   {"missing-alternate-exchange", "missing-alternate-exchange"},
	} {
		if found := corpusFindings(t, name); codes(found) != strings.Join(want, " ") {
			t.Errorf("%s: got %v, want %v", name, found, want)
		}
	}
}
