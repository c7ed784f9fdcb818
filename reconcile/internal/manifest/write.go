package manifest

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// flowWidth is the most characters of a block or a list that go on one line.
const flowWidth = 70

// Write gives the YAML that Load reads back as documents. Secret fields are
// written as they are, so that they can hold a ${VARIABLE}; all other text is escaped.
func Write(documents ...*Document) ([]byte, error) { return write(documents, encodeDocument) }

func encodeDocument(document *Document) *yaml.Node { return encode(reflect.ValueOf(document), field{}) }

func write(documents []*Document, nodeOf func(*Document) *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	for i, document := range documents {
		if i > 0 {
			text.WriteString("---\n")
		}
		root := nodeOf(document)
		if len(root.Content) == 0 {
			root.Content = []*yaml.Node{plainNode("virtualHosts"), {Kind: yaml.SequenceNode}}
		}
		if err := dump(&text, root, "", ""); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

// dump writes the root and the vhosts key by key, and their lists entry by entry, because the
// library keeps all that it is given to the end, at 10 kB an object. first starts the first line, and indent the others.
func dump(text *bytes.Buffer, block *yaml.Node, first, indent string) error {
	whole := func(node *yaml.Node, first, indent string) error {
		piece, err := yaml.Dump(node, yaml.WithV4Defaults(), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
		for line := range bytes.Lines(piece) {
			text.WriteString(first)
			text.Write(line)
			first = indent
		}
		return err
	}
	var err error
	for entry := range slices.Chunk(block.Content, 2) {
		key, list := entry[0].Value, entry[1]
		if list.Kind != yaml.SequenceNode || list.Style == yaml.FlowStyle || len(list.Content) == 0 {
			err = cmp.Or(err, whole(&yaml.Node{Kind: yaml.MappingNode, Content: entry}, first, indent))
		} else if text.WriteString(first + key + ":\n"); key == "virtualHosts" {
			for _, vhost := range list.Content {
				err = cmp.Or(err, dump(text, vhost, indent+"  - ", indent+"    "))
			}
		} else {
			for few := range slices.Chunk(list.Content, 16) {
				err = cmp.Or(err, whole(&yaml.Node{Kind: yaml.SequenceNode, Content: few}, indent+"  ", indent+"  "))
			}
		}
		first = indent
	}
	return err
}

func encode(value reflect.Value, f field) *yaml.Node {
	switch typed := value.Interface().(type) {
	case Duration:
		return plainNode(typed.String())
	case topology.Float:
		return plainNode(typed.String())
	case topology.Void:
		return plainNode(typed.String())
	}
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		return encode(value.Elem(), f)
	case reflect.Struct:
		return encodeBlock(value)
	case reflect.Slice:
		if f.format == formatSecret && value.Len() == 1 {
			return encode(value.Index(0), f)
		}
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value.Seq2() {
			list.Content = append(list.Content, encode(item, f))
		}
		return flowIfShort(list)
	case reflect.Map:
		entries := map[string]reflect.Value{}
		for key, item := range value.Seq2() {
			entries[key.String()] = item
		}
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			mapping.Content = append(mapping.Content, textNode(key, field{}), encode(entries[key], field{}))
		}
		return mapping
	case reflect.Bool:
		return plainNode(strconv.FormatBool(value.Bool()))
	case reflect.Int64:
		return plainNode(strconv.FormatInt(value.Int(), 10))
	default:
		return textNode(value.String(), f)
	}
}

func encodeBlock(block reflect.Value) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	var last field
	user, _ := block.Addr().Interface().(*topology.User)
	for _, f := range shapeOf(block.Type()) {
		value := block.FieldByIndex(f.index)
		empty := value.IsZero() || value.Kind() == reflect.Map && value.Len() == 0
		emptyOnPurpose := f.key == passwordHashKey && user.NoPassword
		if f.required || !empty || emptyOnPurpose {
			mapping.Content, last = append(mapping.Content, plainNode(f.key), encode(value, f)), f
		}
	}
	if len(mapping.Content) == 2 && last.short != "" {
		return mapping.Content[1]
	}
	if block.Type() == reflect.TypeFor[QueueBinding]() || block.Type() == reflect.TypeFor[RetryStep]() {
		return flowIfShort(mapping)
	}
	return mapping
}

func flowIfShort(node *yaml.Node) *yaml.Node {
	width := 0
	for _, child := range node.Content {
		if width += len(child.Value) + len(", "); child.Kind != yaml.ScalarNode || width > flowWidth {
			return node
		}
	}
	node.Style = yaml.FlowStyle
	return node
}

func plainNode(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func textNode(text string, f field) *yaml.Node {
	if f.format != formatSecret {
		text = strings.ReplaceAll(text, "${", "$${")
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if (f.format == formatName || f.format == formatKey) && text != strings.TrimSpace(text) {
		node.Style = yaml.TaggedStyle | yaml.DoubleQuotedStyle
	} else if _, notBool := parseBool(text); notBool == nil || plainType(text) != nil || text == "<<" || strings.ContainsFunc(text, unicode.IsControl) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
