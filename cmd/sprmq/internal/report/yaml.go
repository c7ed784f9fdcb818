package report

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"

	"sigs.k8s.io/yaml"
)

var (
	jsonScalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)
	// plainScalar comes through the conversion unchanged: simple words, or an integer that fits in 64 bits.
	plainScalar = regexp.MustCompile(`^("[\w ./-]*"|-?\d{1,18})$`)
	// No plainScalar holds a "$", so none passes for a placeholder.
	placeholder = regexp.MustCompile(`\$\d+`)
)

// YAML gives the values of a JSON document as YAML. It starts with "---", so that
// the reports of a schedule make a stream of documents.
//
// Only plain scalars are converted. The others keep their JSON form, which is YAML
// too: the library would turn 2.0 into 2, refuse a control character, and spread a
// text over lines, one of which could start with a runner's command.
func YAML(document string) (string, error) {
	kept := map[string]string{}
	document = jsonScalar.ReplaceAllStringFunc(document, func(scalar string) string {
		if plainScalar.MatchString(scalar) {
			return scalar
		}
		name := "$" + strconv.Itoa(len(kept))
		kept[name] = printable(scalar)
		return strconv.Quote(name)
	})
	converted, err := yaml.JSONToYAML([]byte(document))
	if err != nil {
		return "", fmt.Errorf("write the result as YAML: %w", err)
	}
	restored := placeholder.ReplaceAllStringFunc(string(converted), func(name string) string { return kept[name] })
	return "---\n" + restored, nil
}

// printable escapes the control characters that a JSON string may hold and a YAML one may not.
func printable(scalar string) string {
	var text string
	if json.Unmarshal([]byte(scalar), &text) != nil { // a number
		return scalar
	}
	return strconv.Quote(text)
}
