package reconcile_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

// wantRefusal fails the test unless validate refuses file with one diagnostic, which has code and says words.
func wantRefusal(t *testing.T, file, code, words string) {
	t.Helper()
	result, err := reconcile.Validate(reconcile.Options{YAML: []byte(file), Variables: func(string) string { return "" }})
	found := result.Diagnostics
	if !errors.Is(err, reconcile.ErrInvalid) || len(found) != 1 || found[0].Code != code || !strings.Contains(found[0].String(), words) {
		t.Errorf("%s\n got %v, %v\nwant %s with %q", file, err, found, code, words)
	}
}
