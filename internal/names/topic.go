package names

import "strings"

// TopicMatches reports whether a topic exchange routes key through a binding
// with pattern: "*" stands for one word and "#" for any number.
func TopicMatches(pattern, key string) bool {
	wanted, left := wordsOf(pattern), wordsOf(key)
	// Going back to the latest "#" alone is enough, and keeps "#.#.#" from taking exponential time.
	var afterHash, swallowed words
	hashed := false
	for left.more {
		want, restWanted := wanted.cut()
		word, rest := left.cut()
		switch {
		case wanted.more && want == "#":
			wanted, afterHash, swallowed, hashed = restWanted, restWanted, left, true
		case wanted.more && (want == "*" || want == word):
			wanted, left = restWanted, rest
		case hashed:
			_, swallowed = swallowed.cut()
			wanted, left = afterHash, swallowed
		default:
			return false
		}
	}
	for want := ""; wanted.more; {
		if want, wanted = wanted.cut(); want != "#" {
			return false
		}
	}
	return true
}

// words is what is left of a key or a pattern. A router matches each message against many, so nothing is allocated.
type words struct {
	text string
	more bool
}

// wordsOf splits as the broker does: the empty key has no word, not one empty word.
func wordsOf(text string) words { return words{text, text != ""} }

func (w words) cut() (string, words) {
	word, rest, more := strings.Cut(w.text, ".")
	return word, words{rest, more}
}
