package importer

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// foreignPlaceholder finds the marks of other template tools. They may also be plain text, as MQTT's $SYS is.
var foreignPlaceholder = regexp.MustCompile(`\{\{.*?\}\}|<%.*?%>|#\{.*?\}#?|\$\(\w+\)|\$[A-Z][A-Z0-9_]+|%[A-Za-z_][\w.]{2,}%|__[A-Z][A-Z0-9_]*__`)

// malformedVariable finds a ${ that the import has escaped, because no variable's name follows.
var malformedVariable = regexp.MustCompile(`\$(\$\{[^}\n]{0,60}\}?)`)

// checkUserName refuses to guess where a wrong guess would make a login.
func checkUserName(from entry, name string) {
	if mark := foreignPlaceholder.FindString(name); mark != "" {
		from.fail("", fmt.Sprintf("the user's name holds the placeholder %.60q; fill in the template first, or write it as ${NAME}", mark))
	}
}

// notePlaceholders says what became of each one in files. written is the import, which uses variables.
func (r *run) notePlaceholders(files []manifest.File, written []byte, variables []string) {
	for _, file := range files {
		for _, name := range manifest.VariablesIn(string(file.Content)) {
			if _, used := slices.BinarySearch(variables, name); used {
				r.note(file.Name, "${"+name+"}", "it is now a variable; set it, or write $${"+name+"} where these characters are meant")
			}
		}
	}
	const keptAsText = "kept as text; if it is a placeholder, write it as ${NAME}"
	for line := range bytes.Lines(written) {
		if !bytes.ContainsAny(line, "{%$_") { // far quicker than the expressions
			continue
		}
		for _, mark := range foreignPlaceholder.FindAll(line, -1) {
			r.note(importName, topology.Show(string(mark)), keptAsText)
		}
		for _, match := range malformedVariable.FindAllSubmatch(line, -1) {
			r.note(importName, topology.Show(string(match[1])), keptAsText)
		}
	}
}
