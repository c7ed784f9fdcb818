package reconcile

import (
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/templates"
)

// SchemaFile is the name under which a template expects the Schema, beside itself.
const SchemaFile = templates.SchemaFile

// Schema is the JSON Schema of a topology file.
func Schema() []byte { return manifest.Schema() }

// Templates lists the names that Template takes.
func Templates() []string { return templates.Names() }

// Template returns a topology file that a new project can start from.
func Template(name string) (content string, found bool) { return templates.Get(name) }
