package schedule

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // CRON_TZ must work where the system has no zones

	"github.com/robfig/cron/v3"
)

// parse refuses what the library would panic on, round up to every second, or never fire.
func parse(text string) (cron.Schedule, error) {
	fields := strings.Fields(text)
	if len(fields) == 0 || len(fields) == 1 && strings.Contains(fields[0], "TZ=") {
		return nil, errors.New("it names no time")
	}
	timetable, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	if pause, err := time.ParseDuration(fields[len(fields)-1]); err == nil && pause < time.Second && strings.Contains(text, "@every") {
		return nil, errors.New("the shortest pause is 1s")
	}
	if timetable.Next(time.Now()).IsZero() {
		return nil, errors.New("that date never comes")
	}
	return timetable, nil
}
