package manifest

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// A template is a topology whose texts hold variables that are still to be
// filled in, as an imported file's may. A broker's texts never do.

const referencePattern = `\$\{([\w.-]+)(?::-(?:[^{}]|\$\{[^{}]*\})*)?\}`

var (
	reference = regexp.MustCompile(referencePattern)
	// escapedReference is a reference after textNode, which escapes those in a default too.
	escapedReference = regexp.MustCompile(`\$` + referencePattern)
	// onlyVariables can stand for a secret. One with a default cannot: the default is the secret.
	onlyVariables = regexp.MustCompile(`^\$\{[\w.-]+\}(:\$\{[\w.-]+\})?$`)
)

// VariablesIn lists the names of the variables that text refers to, those in defaults aside.
func VariablesIn(text string) (names []string) {
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

// DescribeTemplate is Describe for a template. A secret that is a variable already keeps its name.
func DescribeTemplate(t *topology.Topology) *Document { return describe(t, true) }

// WriteTemplate is Write for a template: ${NAME} stays a variable.
func WriteTemplate(documents ...*Document) ([]byte, error) { return write(documents, encodeTemplate) }

func encodeTemplate(document *Document) *yaml.Node {
	root := encodeDocument(document)
	restoreVariables(root)
	return root
}

func restoreVariables(node *yaml.Node) {
	for _, child := range node.Content {
		restoreVariables(child)
	}
	if !strings.Contains(node.Value, "$${") {
		return
	}
	node.Value = escapedReference.ReplaceAllStringFunc(node.Value, func(escaped string) string {
		return strings.ReplaceAll(escaped, "$${", "${")
	})
	node.Style |= yaml.DoubleQuotedStyle // it was text, and stays so whatever its value
}

// CheckTemplate returns the faults that file has whatever its variables hold, and the names of those.
func CheckTemplate(file File) (faults []topology.Diagnostic, variables []string) {
	names := map[string]bool{}
	l := newLoader([]File{file}, func(name string) string {
		names[name] = true
		return ownName(name)
	}, &Budget{})
	l.template = true
	return errorsAmong(l.loadFiles().Diagnostics), slices.Sorted(maps.Keys(names))
}

// Objection says why a template cannot declare object, whatever else it declares. It is "" where it can.
func Objection(object topology.Object) string {
	ref, t := object.Ref(), &topology.Topology{}
	t.Add(object)
	if !ref.Kind.Global {
		t.Add(&topology.VHost{Meta: topology.Meta{VHost: ref.VHost}, Name: ref.VHost})
	}
	l := newLoader(nil, ownName, &Budget{})
	l.template = true
	l.incomplete = true // so that what it refers to may be missing
	l.load([]root{{node: encodeTemplate(DescribeTemplate(t))}})
	var messages []string
	for _, fault := range errorsAmong(l.faults) {
		messages = append(messages, topology.HideCredentials(fault.Message))
	}
	return strings.Join(messages, "; ")
}

// ownName gives each variable a value that no other has.
func ownName(name string) string { return "${" + name + "}" }

func errorsAmong(diagnostics []topology.Diagnostic) []topology.Diagnostic {
	return slices.DeleteFunc(diagnostics, func(d topology.Diagnostic) bool { return d.Severity != topology.Error })
}

// undecided reports whether node's value cannot be judged until its variables are set.
func (d decoder) undecided(node *yaml.Node) bool {
	return d.template && reference.MatchString(strings.ReplaceAll(node.Value, "$${", ""))
}

// standIn replaces an undecided secret by one that the check of its entry accepts.
func standIn(f field, into reflect.Value) {
	if f.holdsURI() {
		into.SetString("amqp://")
	}
}
