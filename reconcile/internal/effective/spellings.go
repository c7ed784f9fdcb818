package effective

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

const (
	// These stand for ^ and $. No name holds them, because each of its characters is one byte.
	startMark, endMark = "\u0100", "\u0102"
	// maxSpellings keeps a pattern such as `\d\d\d\d` from being filed ten thousand times.
	maxSpellings = 32
	// assertionGroup names the groups that stand for look-aheads and look-behinds.
	assertionGroup = "sprmq_assertion"
)

// searchable writes a name as spellings writes a pattern. Both are in lower case, so that (?i) needs no more.
func searchable(name string) string {
	return startMark + strings.ToLower(byteForByte(name)) + endMark
}

// Escapes and classes are matched too, so that they are passed over.
var assertionStart = regexp.MustCompile(`\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?<?[=!]`)

// parseLoosely also reads a pattern with look-arounds, which the standard library lacks. It is nil for any other extension.
func parseLoosely(pattern string) *syntax.Regexp {
	pattern = byteForByte(pattern)
	if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		return parsed
	}
	pattern = assertionStart.ReplaceAllStringFunc(pattern, func(found string) string {
		if found[0] == '(' {
			return "(?P<" + assertionGroup + ">"
		}
		return found
	})
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil
	}
	return parsed
}

// spellings lists every text that pattern can match, and perhaps more. It is nil where there are too many.
func spellings(pattern *syntax.Regexp) []string {
	switch pattern.Op {
	case syntax.OpLiteral:
		return []string{strings.ToLower(string(pattern.Rune))}
	case syntax.OpCharClass:
		return classSpellings(pattern.Rune)
	case syntax.OpBeginText:
		return []string{startMark}
	case syntax.OpEndText:
		return []string{endMark}
	case syntax.OpEmptyMatch, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return []string{""}
	case syntax.OpCapture:
		if pattern.Name == assertionGroup {
			return []string{""}
		}
		return spellings(pattern.Sub[0])
	case syntax.OpQuest:
		return either([]string{""}, spellings(pattern.Sub[0]))
	case syntax.OpAlternate:
		return combine(pattern.Sub, either)
	case syntax.OpConcat:
		return combine(pattern.Sub, joined)
	}
	return nil
}

// classSpellings takes the first and the last character of each range.
func classSpellings(ranges []rune) (texts []string) {
	for bounds := range slices.Chunk(ranges, 2) {
		for character := bounds[0]; character <= bounds[1]; character++ {
			texts = append(texts, strings.ToLower(string(character)))
			if len(texts) > maxSpellings {
				return nil
			}
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func combine(parts []*syntax.Regexp, by func(a, b []string) []string) []string {
	texts := spellings(parts[0])
	for i := 1; i < len(parts) && texts != nil; i++ {
		texts = by(texts, spellings(parts[i]))
	}
	return texts
}

func either(a, b []string) []string {
	if a == nil || b == nil || len(a)+len(b) > maxSpellings {
		return nil
	}
	return slices.Concat(a, b)
}

// joined puts each of heads before each of tails. A mark that would end up inside, as in `^(^a)`, is dropped.
func joined(heads, tails []string) (texts []string) {
	if len(heads)*len(tails) > maxSpellings {
		return nil
	}
	for _, head := range heads {
		for _, tail := range tails {
			if head == "" || tail == "" {
				texts = append(texts, head+tail)
			} else {
				texts = append(texts, strings.TrimSuffix(head, endMark)+strings.TrimPrefix(tail, startMark))
			}
		}
	}
	return texts
}
