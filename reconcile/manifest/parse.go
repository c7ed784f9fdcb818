package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const (
	maxDepth = 64
	// Aliases may expand a file to maxExpanded bytes, counting nodeBytes for each value.
	maxExpanded = 2 * MaxBytes
	nodeBytes   = 16
)

// parse returns the root of each document that holds something.
func parse(file File) ([]*yaml.Node, *topology.Diagnostic) {
	fault := func(code string, line, column int, message, remedy string) *topology.Diagnostic {
		return &topology.Diagnostic{
			Severity: topology.Error, Code: code, Message: message, Remedy: remedy,
			Position: topology.Position{File: file.Name, Line: line, Column: column},
		}
	}
	var roots []*yaml.Node
	gauge := gauge{sizes: map[*yaml.Node]int{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(file.Content)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			syntax := &yaml.LoadError{Message: err.Error()}
			errors.As(err, &syntax)
			if strings.Contains(syntax.Message, "unknown anchor") { // it would echo a password that starts with *
				syntax.Message = "this alias names no anchor"
			}
			if before := file.Content[:min(syntax.Mark.Index, len(file.Content))]; syntax.Mark.Line == 0 { // a bad byte has only an offset
				syntax.Mark.Line, syntax.Mark.Column = bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n')
			}
			return nil, fault("yaml-syntax", syntax.Mark.Line, syntax.Mark.Column, "not valid YAML: "+syntax.Message, syntaxRemedy(file, syntax))
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) || document.Content[0].Kind == yaml.MappingNode && len(document.Content[0].Content) == 0 {
			continue
		}
		if culprit := gauge.measure(document.Content[0], 0); culprit != nil {
			return nil, fault("too-complex", culprit.Line, culprit.Column,
				fmt.Sprintf("the file nests deeper than %d levels, or grows past %d MB with its aliases expanded", maxDepth, maxExpanded>>20),
				"look for an alias that repeats other aliases, or contains itself")
		}
		roots = append(roots, document.Content[0])
	}
	if len(roots) == 0 {
		return nil, fault("empty-file", 1, 1, "the file is empty, or holds only comments", "check that it was saved or mounted whole; `sprmq init` writes a first one")
	}
	return roots, nil
}

func syntaxRemedy(file File, syntax *yaml.LoadError) string {
	var line string
	if lines := bytes.SplitN(file.Content, []byte("\n"), syntax.Mark.Line+1); syntax.Mark.Line > 0 && syntax.Mark.Line <= len(lines) {
		line = string(lines[syntax.Mark.Line-1])
	}
	switch {
	case strings.Contains(syntax.Message, "UTF") || strings.Contains(syntax.Message, "control char"):
		return "save the file as UTF-8 text"
	case strings.Contains(line, "\t"):
		return "indent with spaces, not tabs"
	case strings.ContainsRune(line, '\u00a0'):
		return "replace the no-break spaces on this line with plain ones"
	case strings.Contains(line, "${") && strings.Contains(syntax.ContextMsg, "flow"):
		return `inside { } or [ ], put a variable in quotes: "${NAME}"`
	case strings.Contains(line, " *"):
		return "put a value that starts with * in quotes"
	}
	return "check the indentation, and put quotes round a value that holds any of : # { } [ ] , & * ! | > % @"
}

// gauge sizes a document as if its aliases were expanded, without expanding them.
type gauge struct {
	total int
	sizes map[*yaml.Node]int // of the anchors that have been walked to their end
}

// measure returns the node at which a limit is passed, or nil.
func (g *gauge) measure(node *yaml.Node, depth int) *yaml.Node {
	before := g.total
	g.total += nodeBytes + len(node.Value)
	if node.Kind == yaml.AliasNode {
		size, closed := g.sizes[node.Alias]
		if !closed {
			return node
		}
		g.total += size
	}
	if depth > maxDepth || g.total > maxExpanded {
		return node
	}
	for _, child := range node.Content {
		if culprit := g.measure(child, depth+1); culprit != nil {
			return culprit
		}
	}
	if node.Anchor != "" {
		g.sizes[node] = g.total - before
	}
	return nil
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
