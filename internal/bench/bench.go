// Package bench is the method that every benchmark suite shares: rivals take
// turns within one run, and only the ratio of their medians is reported.
package bench

import (
	"fmt"
	"log"
	"slices"
	"time"
)

// Trial does one round of work and returns the time of the part that counts.
type Trial func() time.Duration

// Time measures work.
func Time(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// Medians runs the trials in turn for some rounds, starting each round with
// the next one, so that a slow spell or a warm cache favours none of them.
func Medians(rounds int, trials ...Trial) []time.Duration {
	times := make([][]time.Duration, len(trials))
	for round := range rounds {
		for turn := range trials {
			i := (round + turn) % len(trials)
			times[i] = append(times[i], trials[i]())
		}
	}
	medians := make([]time.Duration, len(trials))
	for i := range times {
		medians[i] = Median(times[i])
	}
	return medians
}

// Median is the middle one of times.
func Median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// Section starts a Markdown table of comparisons.
func Section(title string) {
	fmt.Printf("\n### %s\n\n| Case | sprmq | Baseline | Ratio | Goal |\n|---|---|---|---|---|\n", title)
}

// Faster reports how many times as fast as the baseline we are. A goal of 0 is none.
func Faster(name string, ours, baseline time.Duration, atLeast float64) {
	ratio := float64(baseline) / float64(ours)
	row(name, ours, baseline, fmt.Sprintf("%.2fx as fast", ratio), "at least", atLeast, ratio >= atLeast)
}

// Within reports how many times as long as the baseline we take. A goal of 0 is none.
func Within(name string, ours, baseline time.Duration, atMost float64) {
	ratio := float64(ours) / float64(baseline)
	row(name, ours, baseline, fmt.Sprintf("%.2fx as long", ratio), "at most", atMost, ratio <= atMost)
}

// Target is a figure to aim for, and the worst one that is acceptable.
type Target[T float64 | time.Duration] struct{ Goal, Floor T }

// FasterThan is Faster for a case that also has a floor.
func FasterThan(name string, ours, baseline time.Duration, target Target[float64]) {
	ratio := float64(baseline) / float64(ours)
	fmt.Printf("| %s | %s | %s | %.2fx as fast | at least %gx: %s; floor %gx: %s |\n", name, ThreeDigits(ours), ThreeDigits(baseline), ratio,
		target.Goal, verdict(ratio >= target.Goal), target.Floor, verdict(ratio >= target.Floor))
}

// Delay reports a time that has no baseline.
func Delay(name string, ours time.Duration, target Target[time.Duration]) {
	fmt.Printf("| %s | %s | | | at most %s: %s; floor %s: %s |\n", name, ThreeDigits(ours),
		target.Goal, verdict(ours <= target.Goal), target.Floor, verdict(ours <= target.Floor))
}

// Memory reports a peak against its limit.
func Memory(name string, peakBytes, limitMB int64) {
	fmt.Printf("| %s | %d MB | | | under %d MB: %s |\n", name, peakBytes>>20, limitMB, verdict(peakBytes < limitMB<<20))
}

func row(name string, ours, baseline time.Duration, ratio, bound string, goal float64, met bool) {
	outcome := ""
	if goal != 0 {
		outcome = fmt.Sprintf("%s %gx: %s", bound, goal, verdict(met))
	}
	fmt.Printf("| %s | %s | %s | %s | %s |\n", name, ThreeDigits(ours), ThreeDigits(baseline), ratio, outcome)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// ThreeDigits drops the digits that are noise.
func ThreeDigits(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// Check ends the suite on an error: a failed run has no time worth reporting.
func Check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Must is Check for a call that also returns a value.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}
