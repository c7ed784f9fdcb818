package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// .NET allows comments and trailing commas in JSON. Texts are matched too, so that they are passed over.
var (
	jsonComment   = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/`)
	trailingComma = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|,\s*[]}]`)
	jsonStart     = regexp.MustCompile(`^\s*(?:\{|//|/\*)`)
)

// parse returns the documents of a JSON or YAML file.
func (r *run) parse(file manifest.File) (roots []entry) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file.Content)
	var documents topology.List
	if extension := path.Ext(file.Name); jsonStart.Match(text) && extension != ".yml" && extension != ".yaml" {
		var table topology.Table
		table, err = parseJSON(file.Name, text)
		documents = topology.List{table}
	} else {
		var faults []topology.Diagnostic
		documents, faults = manifest.ReadForeign(file, &r.budget)
		for _, fault := range faults {
			err = errors.Join(err, fmt.Errorf("%s: %s; %s", fault.Position, fault.Message, fault.Remedy))
		}
	}
	if err != nil {
		r.faults = append(r.faults, err)
		return nil
	}
	for _, document := range documents {
		table, _ := document.(topology.Table)
		roots = append(roots, entry{run: r, file: file.Name, values: table, used: map[string]bool{}})
	}
	return roots
}

func parseJSON(name string, text []byte) (topology.Table, error) {
	if !json.Valid(text) {
		text = blank(trailingComma, blank(jsonComment, text))
	}
	var table topology.Table
	err := json.Unmarshal(text, &table)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := text[:max(syntax.Offset-1, 0)]
		at := topology.Position{File: name, Line: bytes.Count(before, []byte("\n")) + 1, Column: len(before) - bytes.LastIndexByte(before, '\n')}
		return nil, fmt.Errorf("%s: not valid JSON: %w; check the quotes, commas and brackets there, and that the file is whole", at, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: the JSON is not an object; check that it is the right file", name)
	}
	return table, nil
}

// blank overwrites comments and commas with spaces, so that positions hold.
func blank(pattern *regexp.Regexp, text []byte) []byte {
	return pattern.ReplaceAllFunc(text, func(match []byte) []byte {
		switch match[0] {
		case '"':
			return match
		case ',':
			return append([]byte(" "), match[1:]...)
		}
		return bytes.Map(func(r rune) rune {
			if r == '\n' {
				return r
			}
			return ' '
		}, match)
	})
}
