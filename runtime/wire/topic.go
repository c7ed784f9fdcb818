package wire

import "strings"

// TopicMatches reports whether a topic exchange routes key through a binding
// with pattern: "*" stands for one word and "#" for any number.
func TopicMatches(pattern, key string) bool {
	patterns, words := topicWords(pattern), topicWords(key)
	// Going back to the latest "#" alone is enough, and keeps "#.#.#" from taking exponential time.
	p, w, hash, resume := 0, 0, -1, 0
	for w < len(words) {
		switch {
		case p < len(patterns) && patterns[p] == "#":
			hash, resume = p, w
			p++
		case p < len(patterns) && (patterns[p] == "*" || patterns[p] == words[w]):
			p++
			w++
		case hash >= 0:
			resume++
			p, w = hash+1, resume
		default:
			return false
		}
	}
	for p < len(patterns) && patterns[p] == "#" {
		p++
	}
	return p == len(patterns)
}

// topicWords splits as the broker does: the empty key has no word, not one empty word.
func topicWords(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}
