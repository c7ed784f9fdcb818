package importer

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

var jsonStart = regexp.MustCompile(`^\s*(?:\{|//|/\*)`)

// parse returns the documents of a JSON or YAML file.
func (r *run) parse(file manifest.File) (roots []entry) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file.Content)
	if err != nil {
		r.fail(fmt.Errorf("%s: %w; save the file as UTF-8 text", file.Name, err))
		return nil
	}
	documents, err := r.documentsOf(file.Name, text)
	if r.budget.Refusal() != nil {
		return nil
	}
	// A program may happen to parse as YAML, and is then one long text.
	if err != nil || slices.ContainsFunc(documents, isText) {
		if format := unsupportedText(file.Name, text); format != "" {
			err = fmt.Errorf("%s: %s", file.Name, notRead(format))
		}
	}
	if err != nil {
		r.fail(err)
		return nil
	}
	for _, document := range documents {
		table, _ := document.(topology.Table)
		if format := unsupportedDocument(table); format != "" {
			r.fail(fmt.Errorf("%s: %s", file.Name, notRead(format)))
			return nil
		}
		roots = append(roots, entry{run: r, file: file.Name, values: table, used: map[string]bool{}})
	}
	return roots
}

func isText(value topology.Value) bool {
	_, ok := value.(topology.Text)
	return ok
}

func (r *run) documentsOf(name string, text []byte) (topology.List, error) {
	if extension := path.Ext(name); jsonStart.Match(text) && extension != ".yml" && extension != ".yaml" {
		table, err := r.parseJSON(name, text)
		return topology.List{table}, err
	}
	documents, faults := manifest.ReadForeign(manifest.File{Name: name, Content: text}, &r.budget)
	var errs []error
	for _, fault := range faults {
		errs = append(errs, asError(fault))
	}
	return documents, errors.Join(errs...)
}

func asError(fault topology.Diagnostic) error {
	return fmt.Errorf("%s: %s; %s", fault.Position, fault.Message, fault.Remedy)
}
