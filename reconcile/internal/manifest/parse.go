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
	gauge := gauge{anchors: map[*yaml.Node]extent{}}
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
		if _, culprit := gauge.measure(document.Content[0], 0); culprit != nil {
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
	var line, above string
	if lines := bytes.SplitN(file.Content, []byte("\n"), syntax.Mark.Line+1); syntax.Mark.Line > 0 && syntax.Mark.Line <= len(lines) {
		line, above = string(lines[syntax.Mark.Line-1]), string(lines[max(syntax.Mark.Line-2, 0)])
	}
	switch {
	case strings.Contains(syntax.Message, "UTF") || strings.Contains(syntax.Message, "control char"):
		return "save the file as UTF-8 text"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence round the file"
	case strings.Contains(line, "\t"):
		return "indent with spaces, not tabs"
	case strings.ContainsRune(above+line, '\u00a0'):
		return "replace the no-break spaces on this line, or the one above, with plain ones"
	case strings.Contains(syntax.Message, "escape"):
		return "write the character itself, or put a text with backslashes in single quotes"
	case strings.HasPrefix(strings.TrimSpace(above), "//") || strings.HasPrefix(strings.TrimSpace(line), "//"):
		return "start a comment with #"
	case strings.Contains(line, "${") && strings.Contains(syntax.ContextMsg, "flow"):
		return `inside { } or [ ], put a variable in quotes: "${NAME}"`
	case strings.Contains(line, " *"):
		return "put a value that starts with * in quotes"
	}
	return "check the indentation, and put quotes round a value that holds any of : # { } [ ] , & * ! | > % @"
}

// gauge sizes a document as if its aliases were expanded, without expanding them.
type gauge struct {
	total   int
	anchors map[*yaml.Node]extent // those that have been walked to their end
}

type extent struct{ bytes, height int }

// measure returns the levels below node, and the node at which a limit is passed, or nil.
func (g *gauge) measure(node *yaml.Node, depth int) (height int, culprit *yaml.Node) {
	before := g.total
	g.total += nodeBytes + len(node.Value)
	if node.Kind == yaml.AliasNode {
		anchor, closed := g.anchors[node.Alias]
		if !closed {
			return 0, node
		}
		g.total, height = g.total+anchor.bytes, anchor.height
	}
	if depth+height > maxDepth || g.total > maxExpanded {
		return 0, node
	}
	for _, child := range node.Content {
		below, culprit := g.measure(child, depth+1)
		if culprit != nil {
			return 0, culprit
		}
		height = max(height, below+1)
	}
	if node.Anchor != "" {
		g.anchors[node] = extent{g.total - before, height}
	}
	return height, nil
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
