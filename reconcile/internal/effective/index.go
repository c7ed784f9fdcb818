package effective

import (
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
	// unfiled patterns ask for no such text.
	unfiled []int
}

// add files a pattern under the least crowded of its choices.
func (x *index) add(number int, pattern string) {
	parsed, err := syntax.Parse(byteForByte(pattern), syntax.Perl)
	var choices [][]string
	if err == nil {
		choices = neededTexts(parsed)
	}
	if len(choices) == 0 {
		x.unfiled = append(x.unfiled, number)
		return
	}
	if x.filed == nil {
		x.filed = map[string][]int{}
	}
	for _, text := range slices.MinFunc(choices, func(a, b []string) int { return x.crowding(a) - x.crowding(b) }) {
		x.filed[text] = append(x.filed[text], number)
		if !slices.Contains(x.lengths, len(text)) {
			x.lengths = append(x.lengths, len(text))
		}
	}
}

func (x *index) crowding(texts []string) (patterns int) {
	for _, text := range texts {
		patterns += len(x.filed[text])
	}
	return patterns
}

// candidates gives the numbers of the patterns to try on name, in order.
func (x *index) candidates(name string) []int {
	name = byteForByte(name)
	numbers := slices.Clone(x.unfiled)
	for _, length := range x.lengths {
		for start := 0; start+length <= len(name); start++ {
			numbers = append(numbers, x.filed[name[start:start+length]]...)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// neededTexts gives choices. A name that matches holds at least one text of each choice.
func neededTexts(pattern *syntax.Regexp) (choices [][]string) {
	switch pattern.Op {
	case syntax.OpLiteral:
		if pattern.Flags&syntax.FoldCase == 0 {
			return [][]string{{string(pattern.Rune)}}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return neededTexts(pattern.Sub[0])
	case syntax.OpConcat:
		for _, part := range pattern.Sub {
			choices = append(choices, neededTexts(part)...)
		}
	case syntax.OpAlternate:
		var anyOf []string
		for _, branch := range pattern.Sub {
			needed := neededTexts(branch)
			if len(needed) == 0 {
				return nil
			}
			anyOf = append(anyOf, needed[0]...)
		}
		return [][]string{anyOf}
	}
	return choices
}
