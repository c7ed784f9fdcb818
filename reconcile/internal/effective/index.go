package effective

import (
	"cmp"
	"regexp/syntax"
	"slices"
)

// index finds the few patterns that could match a name, so that thousands of
// policies need not each be tried on thousands of queues.
type index struct {
	// filed lists patterns by a text that every name they match must hold.
	filed map[string][]int
	// lengths are those of the texts in filed.
	lengths []int
}

// add files a pattern under the least crowded of its choices.
func (x *index) add(number int, pattern string) {
	if x.filed == nil {
		x.filed = map[string][]int{}
	}
	texts := anyName
	if parsed := parseLoosely(pattern); parsed != nil {
		texts = x.neededTexts(parsed)
	}
	for _, text := range texts {
		x.filed[text] = append(x.filed[text], number)
		if !slices.Contains(x.lengths, len(text)) {
			x.lengths = append(x.lengths, len(text))
		}
	}
}

// candidates gives the numbers of the patterns to try on name, in order.
func (x *index) candidates(name string) []int {
	name = searchable(name)
	numbers := slices.Clone(x.filed[""])
	for _, length := range x.lengths {
		for start := 0; length > 0 && start+length <= len(name); start++ {
			numbers = append(numbers, x.filed[name[start:start+length]]...)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// anyName is the choice of a pattern that asks for no text: every name holds the empty one.
var anyName = []string{""}

// neededTexts gives texts, at least one of which is in every name that matches.
func (x *index) neededTexts(pattern *syntax.Regexp) []string {
	if texts := spellings(pattern); texts != nil {
		return texts
	}
	switch pattern.Op {
	case syntax.OpCapture, syntax.OpPlus:
		return x.neededTexts(pattern.Sub[0])
	case syntax.OpRepeat:
		if pattern.Min > 0 {
			return x.neededTexts(pattern.Sub[0])
		}
	case syntax.OpConcat:
		return slices.MinFunc(x.choices(pattern.Sub), x.compare)
	case syntax.OpAlternate:
		var anyOf []string
		for _, branch := range pattern.Sub {
			anyOf = append(anyOf, x.neededTexts(branch)...)
		}
		return anyOf
	}
	return anyName
}

// choices joins neighbours that can be spelt out: `^q(12|13)$` is two whole names, though each part is common.
func (x *index) choices(parts []*syntax.Regexp) (choices [][]string) {
	run := anyName
	for _, part := range parts {
		texts := spellings(part)
		switch longer := joined(run, texts); {
		case longer != nil:
			run = longer
		case texts != nil:
			choices, run = append(choices, run), texts
		default:
			choices, run = append(choices, run, x.neededTexts(part)), anyName
		}
	}
	return append(choices, run)
}

// compare prefers a choice that says something, then the less crowded, then the longer.
func (x *index) compare(a, b []string) int {
	return cmp.Or(
		cmp.Compare(min(shortest(b), 1), min(shortest(a), 1)),
		cmp.Compare(x.crowding(a), x.crowding(b)),
		cmp.Compare(shortest(b), shortest(a)),
	)
}

func (x *index) crowding(texts []string) (patterns int) {
	for _, text := range texts {
		patterns += len(x.filed[text])
	}
	return patterns
}

func shortest(texts []string) int {
	return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}
