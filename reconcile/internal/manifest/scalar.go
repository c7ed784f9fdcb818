package manifest

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

// text returns a scalar as it was typed, with its variables filled in.
func (d decoder) text(node *yaml.Node, f field) (string, bool) {
	if node.Kind != yaml.ScalarNode {
		d.wrongType(node, f.key, "a single value")
		return "", false
	}
	if tag := node.Tag; node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(tag, "!!") {
		d.fault("unknown-tag", d.at(node), "a value that starts with ! is a YAML tag, and sprmq knows none", "put the value in quotes; for a variable write ${NAME}")
		return "", false
	}
	text, problem := d.variables.expand(node.Value, f.format == formatSecret)
	if problem == nil && f.format == formatSecret && strings.HasSuffix(strings.ToLower(f.key), "uri") {
		problem = d.variables.checkURI(node.Value)
	}
	if problem != nil {
		d.fault(problem.code, d.at(node), problem.message, problem.remedy)
		return "", false
	}
	if f.format == formatSecret && f.key != "username" {
		d.manifest.hide(text)
	}
	return text, true
}

func (d decoder) scalar(node *yaml.Node, target reflect.Value, f field) bool {
	text, ok := d.text(node, f)
	if !ok {
		return false
	}
	var problem *problem
	switch trimmed := strings.TrimSpace(text); {
	case target.Type() == reflect.TypeFor[Duration]():
		if trimmed != "" || f.required {
			var duration Duration
			duration, problem = parseDuration(trimmed)
			target.SetInt(int64(duration))
		}
	case target.Kind() == reflect.Bool:
		var on bool
		on, problem = parseBool(trimmed)
		target.SetBool(on)
	case target.Kind() == reflect.Int64:
		var whole int64
		whole, problem = parseInt(trimmed)
		target.SetInt(whole)
	case f.enum != nil:
		text, problem = parseEnum(trimmed, f.enum)
		target.SetString(text)
	case f.format == formatName || f.format == formatKey:
		if node.Style&yaml.TaggedStyle == 0 { // !!str keeps the spaces round a name
			text = trimmed
		}
		problem = checkName(text, f.format == formatName)
		target.SetString(text)
	case f.format == formatRegexp:
		if _, err := regexp.Compile(text); err != nil {
			problem, text = badValue(err.Error(), "write a regular expression in RE2 syntax"), ""
		}
		target.SetString(text)
	default:
		target.SetString(text)
	}
	return d.accept(node, f, problem)
}

// problem is a diagnostic that lacks its place. Without a code, it takes its field's.
type problem struct{ code, message, remedy string }

func badValue(message, remedy string) *problem { return &problem{"", message, remedy} }

func (d decoder) accept(node *yaml.Node, f field, p *problem) bool {
	if p != nil {
		d.fault(cmp.Or(p.code, f.code), d.at(node), f.key+": "+p.message, p.remedy)
	}
	return p == nil
}

func parseBool(text string) (bool, *problem) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, &problem{"wrong-type", fmt.Sprintf("%.40q is not a switch", text), "write true or false"}
}

func parseInt(text string) (int64, *problem) {
	digits := strings.TrimLeft(text, "+-")
	if len(digits) > 1 && digits[0] == '0' && digits[1] != 'x' && digits[1] != 'o' {
		return 0, &problem{"ambiguous-number", fmt.Sprintf("%.40s could be decimal, octal or text", text), "drop the leading zero, or put text in quotes"}
	}
	whole, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		return 0, &problem{"wrong-type", fmt.Sprintf("%.40q is not a whole number of 64 bits", text), "write digits only, such as 5000"}
	}
	return whole, nil
}

func parseEnum(text string, allowed []string) (string, *problem) {
	lower := strings.ToLower(text)
	if lower == "" || slices.Contains(allowed, lower) || slices.Contains(allowed, "x-*") && strings.HasPrefix(lower, "x-") {
		return lower, nil
	}
	return "", badValue(fmt.Sprintf("%.40q is not allowed", text), topology.Suggest(text, allowed, "use one of "+strings.Join(allowed, ", ")))
}

func checkName(name string, required bool) *problem {
	switch {
	case name == "" && required:
		return &problem{"empty-name", "the name is empty", "give it a name, and check any variable in it"}
	case len(name) > wire.MaxNameBytes:
		return &problem{"name-too-long", fmt.Sprintf("%.30q... is %d bytes long, and AMQP allows %d", name, len(name), wire.MaxNameBytes), "shorten it"}
	case strings.ContainsAny(name, "\r\n"):
		return &problem{"invalid-name", fmt.Sprintf("%q holds a line break, which the broker strips from names", name), "remove it"}
	case !utf8.ValidString(name):
		return &problem{"invalid-name", fmt.Sprintf("%q is not UTF-8", name), "check the variable in it"}
	}
	return nil
}

// table reads arguments or the like. At its top, those that the broker knows get the type that it needs.
func (d decoder) table(node *yaml.Node, f field, source located, depth int) topology.Table {
	table := topology.Table{}
	for _, entry := range d.pairs(node) {
		key, ok := d.text(entry.key, f)
		if !ok || !d.accept(entry.key, f, checkName(key, true)) {
			continue
		}
		if table[key] != nil {
			d.fault("duplicate-key", d.at(entry.key), fmt.Sprintf("the key %q is given twice once variables are filled in", key), "keep one")
		}
		var needed topology.Value
		if depth == 0 {
			source.Locate(f.key+"."+key, d.at(entry.key))
			needed = neededType(f, key)
		}
		if value := d.tableValue(entry.value, field{key: key, code: "invalid-argument"}, needed, depth); value != nil {
			table[key] = value
		}
	}
	return table
}

// neededType is nil where the broker does not say what type a key of the table f has.
func neededType(f field, name string) topology.Value {
	var key *effective.Key
	if f.format == formatArguments {
		key = effective.Argument(name)
	} else if f.key == "definition" {
		key = effective.PolicyKey(name)
	}
	if key == nil {
		return nil
	}
	return key.Type
}

// tableValue returns nil after a fault.
func (d decoder) tableValue(node *yaml.Node, f field, needed topology.Value, depth int) topology.Value {
	switch {
	case isNull(node):
		d.fault(f.code, d.at(node), f.key+" has no value", `give it one ("" is empty text, "#" needs its quotes), or remove it`)
		return nil
	case needed == nil && node.Kind == yaml.MappingNode:
		return d.table(node, f, nil, depth+1)
	case needed == nil && node.Kind == yaml.SequenceNode:
		list := topology.List{}
		for _, item := range node.Content {
			if value := d.tableValue(resolveAlias(item), f, nil, depth+1); value != nil {
				list = append(list, value)
			}
		}
		return list
	}
	text, ok := d.text(node, f)
	if !ok {
		return nil
	}
	if needed == nil && (node.Style == 0 || node.ShortTag() != "!!str") {
		needed = plainType(text)
	}
	value, problem := convert(text, needed)
	if !d.accept(node, f, problem) {
		return nil
	}
	return value
}

var (
	plainInt   = regexp.MustCompile(`^[-+]?(\d+|0x[\da-fA-F]+|0o[0-7]+)$`)
	plainFloat = regexp.MustCompile(`^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$`)
)

// plainType types an unquoted scalar by YAML 1.2's core rules. The parser
// cannot do it for us: variables are filled in after it has run.
func plainType(text string) topology.Value {
	switch {
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return topology.Bool(false)
	case plainInt.MatchString(text):
		return topology.Int(0)
	case plainFloat.MatchString(text):
		return topology.Float(0)
	}
	return nil
}

func convert(text string, like topology.Value) (topology.Value, *problem) {
	switch like.(type) {
	case topology.Bool:
		on, problem := parseBool(strings.TrimSpace(text))
		return topology.Bool(on), problem
	case topology.Int:
		whole, problem := parseInt(strings.TrimSpace(text))
		return topology.Int(whole), problem
	case topology.Float:
		fraction, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsInf(fraction, 0) || math.IsNaN(fraction) {
			return nil, badValue(fmt.Sprintf("%.40s is not a number that the broker can hold", text), "put it in quotes if it is text")
		}
		return topology.Float(fraction), nil
	}
	return topology.Text(text), nil
}
