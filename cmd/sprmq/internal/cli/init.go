package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// initFile also writes the schema that the template points at, where it is missing.
func (s *session) initFile(context.Context) error {
	content, found := reconcile.Template(strings.ToLower(cmp.Or(s.Template, "minimal")))
	if !found {
		names := reconcile.Templates()
		return fmt.Errorf("%w: there is no template %q; %s", reconcile.ErrInvalid, s.Template, topology.Suggest(s.Template, names, "use one of "+strings.Join(names, ", ")))
	}
	if s.toStdout() {
		return s.print(content)
	}
	if exists(s.OutputFile) && !s.Force {
		return fmt.Errorf("%w: %q exists; choose another name, or overwrite it with --force", reconcile.ErrInvalid, s.OutputFile)
	}
	folder := filepath.Dir(s.OutputFile)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	if err := s.print(content); err != nil {
		return err
	}
	fmt.Fprintln(stderr, "Wrote", topology.Show(s.OutputFile))
	if schema := filepath.Join(folder, reconcile.SchemaFile); !exists(schema) {
		if err := os.WriteFile(schema, reconcile.Schema(), 0o644); err != nil {
			return err
		}
		fmt.Fprintln(stderr, "Wrote", topology.Show(schema), "for editors")
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
