package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// value is a pflag.Value made of its parser. Nothing reads a value back, so no secret can show as a default.
type value struct {
	kind string
	set  func(string) error
}

func (v value) Set(text string) error { return v.set(text) }
func (v value) Type() string          { return v.kind }
func (value) String() string          { return "" }

// Switch is the Type of a setting that is on or off.
const Switch = "bool"

func parsed[T any](kind string, target *T, parse func(string) (T, error)) value {
	return value{kind, func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
}

func text(target *string) value {
	return parsed("text", target, func(text string) (string, error) { return text, nil })
}

func content(target *[]byte) value {
	return parsed("text", target, func(text string) ([]byte, error) { return []byte(text), nil })
}

// list adds to target, so that a flag can be repeated.
func list(target *[]string) value {
	return parsed("list", target, func(text string) ([]string, error) {
		items := *target
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		if len(items) == len(*target) { // it would silently widen the run to everything
			return nil, errors.New("it names nothing; give names with commas between them")
		}
		return items, nil
	})
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.TrimSpace(text))
	if err != nil {
		return false, fmt.Errorf("%.40q is not a switch; use true or false", text)
	}
	return on, nil
}

func onOff(target *bool) value { return parsed(Switch, target, parseSwitch) }

func optionalSwitch(target **bool) value {
	return parsed(Switch, target, func(text string) (*bool, error) {
		on, err := parseSwitch(text)
		return &on, err
	})
}

func count(target *int) value {
	return parsed("number", target, func(text string) (int, error) {
		number, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || number < 1 {
			return 0, fmt.Errorf("%.40q is not a whole number above zero", text)
		}
		return number, nil
	})
}

func duration(target *time.Duration) value {
	return parsed("duration", target, func(text string) (time.Duration, error) {
		span, err := time.ParseDuration(strings.TrimSpace(text))
		if err != nil || span <= 0 {
			return 0, fmt.Errorf("%.40q is not a duration; write one such as 30s or 5m", text)
		}
		return span, nil
	})
}

func choice[T ~string](target *T, allowed ...T) value {
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return parsed(strings.Join(names, "|"), target, func(text string) (T, error) {
		if chosen := T(strings.ToLower(strings.TrimSpace(text))); slices.Contains(allowed, chosen) {
			return chosen, nil
		}
		return "", fmt.Errorf("%.40q is not one of %s", text, strings.Join(names, ", "))
	})
}
