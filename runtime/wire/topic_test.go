package wire_test

import (
	"strings"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

// matchesByDefinition tries every length for each "#".
func matchesByDefinition(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return matchesByDefinition(pattern[1:], key) || len(key) > 0 && matchesByDefinition(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && matchesByDefinition(pattern[1:], key[1:])
}

func FuzzTopicMatches(f *testing.F) {
	texts := []string{"", ".", "#", "*", "a", "a.", "a.b", "a.#", "#.b", "*.*", "a.#.b.#.c", "a.b.b.c", "#.#", "a*", "#.*.#"}
	for _, pattern := range texts {
		for _, key := range texts {
			f.Add(pattern, key)
		}
	}
	words := func(text string) []string {
		if text == "" {
			return nil
		}
		return strings.Split(text, ".")
	}
	f.Fuzz(func(t *testing.T, pattern, key string) {
		got := wire.TopicMatches(pattern, key)
		const tractable = 24 // the definition takes exponential time
		if len(words(pattern))+len(words(key)) <= tractable && got != matchesByDefinition(words(pattern), words(key)) {
			t.Fatalf("pattern %q and key %q gave %v", pattern, key, got)
		}
	})
}
