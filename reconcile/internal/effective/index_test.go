package effective

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestIndexTriesFewPoliciesOnEachQueue(t *testing.T) {
	const policies, queuesOfEach, mostForEachQueue = 2000, 4, 6
	// N is the policy's number, and K the queue's.
	for pattern, queue := range map[string]string{
		`^svcN\.`:                          "svcN.K",
		`^orders\.N\.`:                     "orders.N.K",
		`\.N$`:                             "K.N",
		`^N$`:                              "N",
		`^tenant\.[a-z]+\.N\.\d+$`:         "tenant.eu.N.K",
		`^q(N0|N1|N2|N3)$`:                 "qNK",
		`^qN[0-3]$`:                        "qNK",
		`^orders\..*\.N$|^billing\..*\.N$`: "billing.K.N",
		`^(orders|billing)-N(\.dlq)?$`:     "orders-N",
		`(?i)^SVCN\.`:                      "svcN.K",
		`^[Ss][Vv][Cc]N[._-]`:              "svcN.K",
		`^(?!amq\.)svcN\.`:                 "svcN.K",
		`^svcN\.(?!dlq)(?!retry).*(?<!x)$`: "svcN.K",
		`^svcN.`:                           "svcN.K",
		`.*-N-.*`:                          "a-N-K",
	} {
		var x index
		for n := range policies {
			x.add(n, strings.ReplaceAll(pattern, "N", strconv.Itoa(n)))
		}
		tried := 0
		for n := range policies {
			for k := range queuesOfEach {
				name := strings.NewReplacer("N", strconv.Itoa(n), "K", strconv.Itoa(k)).Replace(queue)
				candidates := x.candidates(name)
				if !slices.Contains(candidates, n) {
					t.Fatalf("%s is not tried on %s", pattern, name)
				}
				tried += len(candidates)
			}
		}
		if each := tried / (policies * queuesOfEach); each > mostForEachQueue {
			t.Errorf("%s: %d policies are tried on each queue", pattern, each)
		}
	}
}

func TestIndexMissesNoPatternThatMatches(t *testing.T) {
	atom := rapid.SampledFrom([]string{"a", "B", "ab", "é", `\.`, ".", "^", "$", `\b`, "[aB]", "[^a]", `[(?!]`, `\(?!`, `\d`, "(?i:b)"})
	var pattern func(t *rapid.T, depth int) string
	pattern = func(t *rapid.T, depth int) string {
		if depth == 0 {
			return atom.Draw(t, "atom")
		}
		form := rapid.SampledFrom([]string{"X", "XY", "XY", "(X|Y)", "(X)?Y", "(X)*", "X(Y)+", "(X){2}", "(?!X)Y", "X(?=Y)", "(?<!X)Y"}).Draw(t, "form")
		return strings.NewReplacer("X", pattern(t, depth-1), "Y", pattern(t, depth-1)).Replace(form)
	}
	rapid.Check(t, func(t *rapid.T) {
		var x index
		var patterns []string
		for n := range 20 {
			patterns = append(patterns, pattern(t, n%4))
			x.add(n, patterns[n])
		}
		for _, name := range rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("aAbB.é1(!")), 0, 4, -1), 20, 20).Draw(t, "names") {
			candidates := x.candidates(name)
			for n, text := range patterns {
				if !slices.Contains(candidates, n) && Compile(text).Match(name) == Yes {
					t.Fatalf("%s matches %q, and is not tried", text, name)
				}
			}
		}
	})
}
