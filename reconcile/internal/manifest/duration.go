package manifest

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Duration is a whole number of milliseconds, as the broker counts. Zero is "not set".
type Duration int64

const (
	second Duration = 1000
	minute          = 60 * second
	hour            = 60 * minute
	day             = 24 * hour
	// maxDuration is the longest TTL that the broker takes.
	maxDuration = 3650 * day
)

type durationUnit struct {
	suffix string
	size   Duration
}

var durationUnits = []durationUnit{{"d", day}, {"h", hour}, {"m", minute}, {"s", second}, {"ms", 1}}

func (d Duration) String() string {
	var text strings.Builder
	for _, unit := range durationUnits {
		if d >= unit.size {
			fmt.Fprintf(&text, "%d%s", d/unit.size, unit.suffix)
			d %= unit.size
		}
	}
	return text.String()
}

var (
	// Both patterns have one group for each of durationUnits, in order.
	withUnits = regexp.MustCompile(`^(?:([\d.]+) ?d ?)?(?:([\d.]+) ?h ?)?(?:([\d.]+) ?m ?)?(?:([\d.]+) ?s ?)?(?:([\d.]+) ?ms)?$`)
	timeSpan  = regexp.MustCompile(`^(?:(\d+)[.:])??(\d+):([0-5]?\d)(?::([0-5]?\d(?:\.\d{1,7})?))?$`)
	digits    = regexp.MustCompile(`^\d{1,20}$`)
)

func parseDuration(text string) (Duration, *problem) {
	notDuration := badValue(fmt.Sprintf("%.40q is not a duration", text), "write one such as 500ms, 30s, 1h30m, 7d or 00:05:00")
	if digits.MatchString(text) && strings.Trim(text, "0") != "" {
		return 0, badValue(fmt.Sprintf("%[1]s is ambiguous: %[1]s days as a .NET TimeSpan, but %[1]s milliseconds to RabbitMQ", text),
			fmt.Sprintf("add the unit: %[1]sms, %[1]ss or %[1]sd", text))
	}
	parts := withUnits.FindStringSubmatch(text)
	if parts == nil {
		if parts = timeSpan.FindStringSubmatch(text); parts == nil {
			return 0, notDuration
		}
		if hours, _ := strconv.Atoi(parts[2]); hours > 23 {
			if parts[1] != "" {
				return 0, notDuration
			}
			return 0, badValue(fmt.Sprintf("%.40[1]s is ambiguous: %[2]d days as a .NET TimeSpan, but %[2]d hours to most readers", text, hours),
				fmt.Sprintf("write %[1]dh or %[1]dd", hours))
		}
	}
	var total float64
	for i, part := range parts[1:] {
		if part == "" {
			continue
		}
		count, err := strconv.ParseFloat(part, 64)
		if err != nil {
			return 0, notDuration
		}
		total += count * float64(durationUnits[i].size)
	}
	if total = math.Round(total); total < 1 || total > float64(maxDuration) {
		return 0, badValue(fmt.Sprintf("%.40q is out of range", text), "write a duration from 1ms to "+maxDuration.String())
	}
	return Duration(total), nil
}
