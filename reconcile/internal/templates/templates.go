// Package templates holds the topology files that a new project can start from.
package templates

import (
	"embed"
	"slices"
	"strings"
)

// SchemaFile is the name under which a template expects the JSON Schema, beside itself.
const SchemaFile = "topology.schema.json"

//go:embed *.yaml
var files embed.FS

// Names lists the templates in order.
func Names() (names []string) {
	entries, _ := files.ReadDir(".") // the folder is part of the program
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	slices.Sort(names)
	return names
}

// Get returns a template, with a first line that points editors at SchemaFile.
func Get(name string) (content string, found bool) {
	text, err := files.ReadFile(name + ".yaml")
	if err != nil {
		return "", false
	}
	return "# yaml-language-server: $schema=./" + SchemaFile + "\n" + string(text), true
}
