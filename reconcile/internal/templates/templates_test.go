package templates_test

import (
	"slices"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/templates"
)

func TestEveryTemplateIsCleanUnderStrict(t *testing.T) {
	want := []string{"debug", "minimal", "partitions", "quorum", "retry", "retry-dead-letter", "topic-routing"}
	if got := templates.Names(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, name := range want {
		content, _ := templates.Get(name)
		result, err := reconcile.Validate(reconcile.Options{YAML: []byte(content), Strict: true, Variables: func(string) string { return "" }})
		if err != nil {
			t.Errorf("%s: %v: %v", name, err, result.Diagnostics)
		}
	}
}
