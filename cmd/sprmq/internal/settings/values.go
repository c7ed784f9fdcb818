package settings

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Value is a pflag.Value made of its parser. Nothing reads a value back, so no secret can show as a default.
type Value struct {
	kind   string
	set    func(string) error
	isZero func() bool
}

// Set parses text into the setting's field. An error, such as "is not a switch", leaves
// its subject to the caller, who knows whether the text is safe to show.
func (v Value) Set(text string) error { return v.set(text) }

// Type is what the help calls the value.
func (v Value) Type() string { return v.kind }

func (Value) String() string { return "" }

// Switch is the Type of a setting that is on or off.
const Switch = "bool"

func parsed[T any](kind string, target *T, parse func(string) (T, error)) Value {
	return Value{
		kind: kind,
		set: func(text string) (err error) {
			*target, err = parse(text)
			return err
		},
		isZero: reflect.ValueOf(target).Elem().IsZero,
	}
}

func text(target *string) Value {
	return parsed("text", target, func(text string) (string, error) { return text, nil })
}

func content(target *[]byte) Value {
	return parsed("text", target, func(text string) ([]byte, error) { return []byte(text), nil })
}

// list adds to target, so that a flag can be repeated.
func list(target *[]string) Value {
	return parsed("list", target, func(text string) ([]string, error) {
		items := *target
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		if len(items) == len(*target) { // it would silently widen the run to everything
			return nil, errors.New("names nothing; give names with commas between them")
		}
		return items, nil
	})
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.TrimSpace(text))
	if err != nil {
		return false, errors.New("is not a switch; use true or false")
	}
	return on, nil
}

func onOff(target *bool) Value { return parsed(Switch, target, parseSwitch) }

func optionalSwitch(target **bool) Value {
	return parsed(Switch, target, func(text string) (*bool, error) {
		on, err := parseSwitch(text)
		return &on, err
	})
}

func count(target *int) Value {
	return parsed("number", target, func(text string) (int, error) {
		number, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || number < 1 {
			return 0, errors.New("is not a whole number above zero")
		}
		return number, nil
	})
}

func duration(target *time.Duration) Value {
	return parsed("duration", target, func(text string) (time.Duration, error) {
		span, err := time.ParseDuration(strings.TrimSpace(text))
		if err != nil || span <= 0 {
			return 0, errors.New("is not a duration; write one such as 30s or 5m")
		}
		return span, nil
	})
}

func choice[T ~string](target *T, allowed ...T) Value {
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return parsed(strings.Join(names, "|"), target, func(text string) (T, error) {
		if chosen := T(strings.ToLower(strings.TrimSpace(text))); slices.Contains(allowed, chosen) {
			return chosen, nil
		}
		return "", fmt.Errorf("is not one of %s", strings.Join(names, ", "))
	})
}
