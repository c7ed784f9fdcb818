package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// .NET allows comments and trailing commas in JSON. Texts are matched too, so that they are passed over.
var (
	jsonComment   = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/`)
	trailingComma = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|,\s*[]}]`)
)

// jsonReader goes token by token, because json.Unmarshal keeps silent about
// a key that is given twice, a null, and a number that it rounds.
type jsonReader struct {
	*run
	file    string
	text    []byte
	decoder *json.Decoder
}

func (r *run) parseJSON(file string, text []byte) (topology.Table, error) {
	// A block takes as much memory as several plain values.
	values := bytes.Count(text, []byte(",")) + bytes.Count(text, []byte("[")) + 3*bytes.Count(text, []byte("{"))
	if !r.budget.SpendValues(values, topology.Position{File: file}) {
		return nil, nil
	}
	if !utf8.Valid(text) {
		return nil, fmt.Errorf("%s: the file is not UTF-8, so its names would change; save it as UTF-8 text", file)
	}
	if !json.Valid(text) {
		text = blank(trailingComma, blank(jsonComment, text))
	}
	reader := jsonReader{r, file, text, json.NewDecoder(bytes.NewReader(text))}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &struct{}{})); ok {
		return nil, reader.syntaxFault(syntax)
	}
	reader.decoder.UseNumber()
	value, err := reader.value("")
	table, isTable := value.(topology.Table)
	if err == nil && !isTable {
		err = fmt.Errorf("%s: the JSON is not an object; check that it is the right file", file)
	}
	return table, err
}

func (j jsonReader) at(offset int64) topology.Position {
	before := j.text[:max(offset-1, 0)]
	return topology.Position{File: j.file, Line: bytes.Count(before, []byte("\n")) + 1, Column: len(before) - bytes.LastIndexByte(before, '\n')}
}

func (j jsonReader) syntaxFault(syntax *json.SyntaxError) error {
	remedy := "check the quotes, commas and brackets there, and that the file is whole"
	if bytes.HasPrefix(j.text[max(syntax.Offset-1, 0):], []byte("${")) {
		remedy = "put the variable in quotes, or fill in the template first"
	}
	return fmt.Errorf("%s: not valid JSON: %w; %s", j.at(syntax.Offset), syntax, remedy)
}

// value gives nil for a null. key is the one that the value stands under.
func (j jsonReader) value(key string) (topology.Value, error) {
	token, err := j.decoder.Token()
	switch token := token.(type) {
	case string:
		return topology.Text(token), nil
	case bool:
		return topology.Bool(token), nil
	case json.Number:
		return j.number(key, token)
	case json.Delim:
		if token == '[' {
			return j.list(key)
		}
		return j.table(key)
	}
	return nil, err
}

func (j jsonReader) number(key string, number json.Number) (topology.Value, error) {
	if whole, err := number.Int64(); err == nil {
		return topology.Int(whole), nil
	}
	fraction, err := number.Float64()
	if err != nil {
		return nil, fmt.Errorf("%s: the number is too large; put it in quotes if it is text", j.at(j.decoder.InputOffset()))
	}
	if !strings.ContainsAny(number.String(), ".eE") {
		j.note(j.file, topology.Show(key), "rounded: the whole number does not fit in 64 bits")
	}
	return topology.Float(fraction), nil
}

func (j jsonReader) list(key string) (topology.Value, error) {
	list := topology.List{}
	for j.decoder.More() {
		item, err := j.value(key)
		if err != nil {
			return nil, err
		}
		if item == nil {
			j.note(j.file, topology.Show(key), "left out an entry that is null")
			continue
		}
		list = append(list, item)
	}
	_, err := j.decoder.Token()
	return list, err
}

// passedThrough names the tables that go to the broker as they are. Elsewhere a null only says "not set".
var passedThrough = []string{"arguments", "definition", "value", "matches"}

func (j jsonReader) table(name string) (topology.Value, error) {
	table := topology.Table{}
	for j.decoder.More() {
		token, err := j.decoder.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if table[key] != nil {
			return nil, fmt.Errorf("%s: the key %q is given twice; join the two, or remove one", j.at(j.decoder.InputOffset()), key)
		}
		value, err := j.value(key)
		switch {
		case err != nil:
			return nil, err
		case value != nil:
			table[key] = value
		case slices.Contains(passedThrough, strings.ToLower(name)):
			j.note(j.file, name+"."+topology.Show(key), leftOutNull)
		}
	}
	_, err := j.decoder.Token()
	return table, err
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
