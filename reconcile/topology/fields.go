package topology

import (
	"cmp"
	"iter"
	"slices"
)

// DiffFields lists the properties that differ, and looks one level into tables such as arguments.
func DiffFields(from, to Table) []FieldDiff {
	var diffs []FieldDiff
	for key := range eitherKeys(from, to) {
		_, fromTable := from[key].(Table)
		_, toTable := to[key].(Table)
		if !fromTable && !toTable {
			diffs = appendDiff(diffs, key, from[key], to[key])
			continue
		}
		before, after := from.Table(key), to.Table(key)
		for inner := range eitherKeys(before, after) {
			diffs = appendDiff(diffs, key+"."+inner, before[inner], after[inner])
		}
	}
	slices.SortFunc(diffs, func(a, b FieldDiff) int { return cmp.Compare(a.Path, b.Path) })
	return diffs
}

func appendDiff(diffs []FieldDiff, path string, from, to Value) []FieldDiff {
	if Equal(from, to) {
		return diffs
	}
	return append(diffs, FieldDiff{path, from, to})
}

func eitherKeys(a, b Table) iter.Seq[string] {
	return func(yield func(string) bool) {
		for key := range a {
			if !yield(key) {
				return
			}
		}
		for key := range b {
			if _, seen := a[key]; !seen && !yield(key) {
				return
			}
		}
	}
}
