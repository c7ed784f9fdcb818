package conn

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"
)

// Fill parses the variables that are set into config, a *runtime.Config.
// An error names the variable, with prefix, and never its value.
func (v Variables) Fill(config any, prefix string) error {
	for i, setting := range Settings() {
		text := reflect.ValueOf(v).Field(i).String()
		if text == "" {
			continue
		}
		if err := parse(text, setting.FieldOf(config)); err != nil {
			return fmt.Errorf("%s%s: %w", prefix, setting.Name, err)
		}
	}
	return nil
}

func parse(text string, field any) (err error) {
	switch field := field.(type) {
	case *string:
		*field = text
	case *[]string:
		*field = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	case *int:
		*field, err = parsePortVariable(strings.TrimSpace(text))
	case **bool:
		*field, err = parseSwitch(strings.TrimSpace(text))
	}
	return err
}

func parsePortVariable(text string) (int, error) {
	switch {
	case text == "":
		return 0, nil
	case strings.HasPrefix(text, "tcp://"):
		return 0, errors.New("a Kubernetes Service, such as one named sphere-rabbitmq-amqp, has set it; set it to the port yourself, or set enableServiceLinks: false")
	}
	return ParsePort(text)
}

// ParsePort leaves text out of its error: it may be a password that was taken for the port.
func ParsePort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("the port must be a number from 1 to 65535")
	}
	return int(port), nil
}

func parseSwitch(text string) (*bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return nil, errors.New("it is a switch; use true or false")
	}
	return &on, nil
}
