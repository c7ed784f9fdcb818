package importer

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// entry is a block of a foreign file. It remembers which keys were read, so that done can list the rest.
type entry struct {
	run        *run
	file, path string
	values     topology.Table
	used       map[string]bool
	// anyCase matches keys as .NET does.
	anyCase bool
}

func (e entry) pathTo(key string) string {
	if key == "" {
		return e.path
	}
	return strings.TrimPrefix(e.path+"."+topology.Show(key), ".")
}

func (e entry) fail(key, message string) {
	if at := e.pathTo(key); at != "" {
		message = at + ": " + message
	}
	e.run.fail(fmt.Errorf("%s: %s", e.file, message))
}

// failOn is for a value that decides what the import writes, and so cannot stay a variable.
func (e entry) failOn(key, text, message string) {
	if strings.Contains(text, "${") {
		message = "import needs this value itself; write one here, and put the variable back in the imported file"
	}
	e.fail(key, message)
}

func (e entry) note(key, reason string) { e.run.note(e.file, e.pathTo(key), reason) }

func (e entry) spelling(key string) string {
	if e.anyCase && e.values[key] == nil {
		for written := range e.values {
			if strings.EqualFold(written, key) {
				return written
			}
		}
	}
	return key
}

func (e entry) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return e.values[e.spelling(key)] != nil })
}

func isEmpty(value topology.Value) bool {
	switch v := value.(type) {
	case topology.Table:
		return len(v) == 0
	case topology.List:
		return len(v) == 0
	}
	return value == nil
}

// take returns nil for a key that is absent or empty.
func (e entry) take(key string) topology.Value {
	key = e.spelling(key)
	if e.used[key] = true; isEmpty(e.values[key]) {
		return nil
	}
	return e.values[key]
}

func (e entry) textOf(key string, value topology.Value) string {
	switch v := value.(type) {
	case nil:
		return ""
	case topology.Text:
		return string(v)
	case topology.Table, topology.List:
		e.fail(key, "this must be a single value; check its indentation and quotes")
		return ""
	case topology.Float:
		e.note(key, "read as the number "+v.String()+"; put it in quotes to keep it as it was typed")
	}
	return value.String()
}

func (e entry) text(key string) string { return e.textOf(key, e.take(key)) }

// items takes a single value for a list of one.
func (e entry) items(key string) topology.List {
	value := e.take(key)
	if list, isList := value.(topology.List); isList || value == nil {
		return list
	}
	return topology.List{value}
}

func (e entry) texts(key string) (texts []string) {
	for _, item := range e.items(key) {
		texts = append(texts, e.textOf(key, item))
	}
	return texts
}

func (e entry) flag(key string, byDefault bool) bool {
	switch strings.ToLower(strings.TrimSpace(e.text(key))) {
	case "":
		return byDefault
	case "true", "1":
		return true
	case "false", "0":
		return false
	}
	e.failOn(key, e.text(key), "the tool and a reader may take this differently; write true or false")
	return byDefault
}

func (e entry) wholeOf(key, text string) int64 {
	whole, err := strconv.ParseInt(text, 10, 64)
	if err != nil && text != "" {
		e.failOn(key, text, "this must be a whole number; write digits only")
	}
	return whole
}

func (e entry) whole(key string) int64 {
	if whole, ok := asWhole(e.take(key)); ok {
		return int64(whole)
	}
	return e.wholeOf(key, e.text(key))
}

// asWhole takes "5" and 5.0, as generators of JSON write 5.
func asWhole(value topology.Value) (topology.Int, bool) {
	var text string
	switch v := value.(type) {
	case topology.Text:
		text = string(v)
	case topology.Float:
		text = strings.TrimSuffix(v.String(), ".0")
	}
	whole, err := strconv.ParseInt(text, 10, 64)
	return topology.Int(whole), err == nil
}

// typedTable is table, with a whole number wherever the broker needs one.
func (e entry) typedTable(key string, needs effective.Needs) topology.Table {
	table := e.table(key)
	for _, name := range slices.Sorted(maps.Keys(table)) {
		_, needsWhole := needs.Of(name).Type.(topology.Int)
		if whole, ok := asWhole(table[name]); ok && needsWhole {
			e.note(key, fmt.Sprintf("%s: %s is written as %d, because the broker needs a whole number", name, table[name], whole))
			table[name] = whole
		}
	}
	return table
}

func (e entry) inner(path string, value topology.Value) entry {
	table, isTable := value.(topology.Table)
	e.path, e.values, e.used = path, table, map[string]bool{}
	if !isTable && !isEmpty(value) {
		e.fail("", "this must be a block of keys; check its indentation and brackets")
	}
	return e
}

func (e entry) child(key string) entry { return e.inner(e.pathTo(key), e.take(key)) }

// table is for keys that pass through to the broker.
func (e entry) table(key string) topology.Table {
	block := e.child(key)
	table := block.values.With(nil)
	for _, name := range block.keys() {
		if inner, isTable := table[name].(topology.Table); isTable && inner == nil {
			block.note(name, leftOutNull)
			delete(table, name)
		}
	}
	return table
}

const leftOutNull = "left out: it is null, which a topology file cannot say"

// list yields the blocks of a list, and calls done on each.
func (e entry) list(key string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for i, item := range e.items(key) {
			block := e.inner(fmt.Sprintf("%s[%d]", e.pathTo(key), i), item)
			if e.run.stopped() || !yield(block) {
				return
			}
			block.done()
		}
	}
}

// named yields each key with its block, and calls done on each.
func (e entry) named() iter.Seq2[string, entry] {
	return func(yield func(string, entry) bool) {
		for _, name := range e.keys() {
			block := e.child(name)
			if e.run.stopped() || !yield(name, block) {
				return
			}
			block.done()
		}
	}
}

func (e entry) keys() []string { return slices.Sorted(maps.Keys(e.values)) }

// ignore marks keys that say nothing about the topology, or that a note has covered.
func (e entry) ignore(keys ...string) {
	for _, key := range keys {
		e.take(key)
	}
}

func (e entry) done() {
	for _, key := range e.keys() {
		if !e.used[key] && !isEmpty(e.values[key]) {
			e.note(key, "left out: sprmq has no such setting")
		}
	}
}
