package topology

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Value is an argument or a property with its AMQP type kept: 5 and "5" differ.
// String shows it to a person and never reveals a secret. A nil Value is "not set".
type Value interface {
	String() string
	// identity is equal for two values exactly when the broker treats them alike.
	identity() string
}

type (
	// Text is an AMQP long string.
	Text string
	// Int is sent as 64 bits.
	Int int64
	// Float is an AMQP double.
	Float float64
	// Bool is an AMQP boolean.
	Bool bool
	// Void is AMQP's "no value". In a binding of a headers exchange it asks only that the header be there.
	Void struct{}
	// List holds no nil.
	List []Value
	// Table holds no nil. A nil Table is an empty one.
	Table map[string]Value
)

// Secret compares by its text, and is never shown.
type Secret string

// URI compares by its text, and is shown without its credentials.
type URI string

func (v Text) String() string { return strconv.Quote(string(v)) }
func (v Int) String() string  { return strconv.FormatInt(int64(v), 10) }
func (v Bool) String() string { return strconv.FormatBool(bool(v)) }
func (Void) String() string   { return "null" }
func (Secret) String() string { return "(hidden)" }
func (v URI) String() string  { return Text(HideCredentials(string(v))).String() }
func (v List) String() string { return v.join(Value.String) }

func (v Table) String() string { return v.join(Value.String) }

// String always has a point, so that no reader takes 2.0 for an integer.
func (v Float) String() string {
	text := strconv.FormatFloat(float64(v), 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func (v Int) identity() string    { return v.String() }
func (v Float) identity() string  { return v.String() }
func (v Bool) identity() string   { return v.String() }
func (v Secret) identity() string { return Text(v).identity() }
func (v URI) identity() string    { return Text(v).identity() }
func (v List) identity() string   { return v.join(Value.identity) }

func (v Void) identity() string { return v.String() }

func (v Text) identity() string {
	if v == VoidAsShown {
		return Void{}.identity()
	}
	return v.String()
}

func (v Table) identity() string {
	if len(v) == 0 {
		return "[]" // the management API writes an empty table either way
	}
	return v.join(Value.identity)
}

func (v List) join(show func(Value) string) string {
	items := make([]string, len(v))
	for i, item := range v {
		items[i] = show(item)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

var plainKey = regexp.MustCompile(`^[\w.-]+$`)

func (v Table) join(show func(Value) string) string {
	items := make([]string, 0, len(v))
	for _, key := range slices.Sorted(maps.Keys(v)) {
		value := show(v[key])
		if !plainKey.MatchString(key) {
			key = strconv.Quote(key)
		}
		items = append(items, key+": "+value)
	}
	return "{" + strings.Join(items, ", ") + "}"
}

// Equal reports whether the broker treats a and b alike.
func Equal(a, b Value) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.identity() == b.identity()
}

// MarshalJSON keeps the point.
func (v Float) MarshalJSON() ([]byte, error) { return []byte(v.String()), nil }

// MarshalJSON writes null.
func (v Void) MarshalJSON() ([]byte, error) { return []byte(v.String()), nil }

// MarshalJSON hides the secret.
func (v Secret) MarshalJSON() ([]byte, error) { return json.Marshal(v.String()) }

// MarshalJSON hides the credentials.
func (v URI) MarshalJSON() ([]byte, error) { return json.Marshal(HideCredentials(string(v))) }

var (
	uriUser     = regexp.MustCompile(`(://)\S*@`)
	uriPassword = regexp.MustCompile(`([?&]password=)[^&\s]*`)
)

// HideCredentials masks the user and password of every URI in text.
func HideCredentials(text string) string {
	if !strings.Contains(text, "://") && !strings.Contains(text, "password=") { // far quicker than the expressions
		return text
	}
	return uriPassword.ReplaceAllString(uriUser.ReplaceAllString(text, "${1}***@"), "${1}***")
}

// Maskable is false for the default password and for a very short one: masking those would only garble the text.
func Maskable(secret string) bool { return secret != "guest" && len(secret) >= 4 }

// UnmarshalJSON keeps integers whole, drops nulls, and takes [] for an empty table.
func (v *Table) UnmarshalJSON(data []byte) error {
	if len(data) == len("{}") {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var decoded map[string]any
	if err := decoder.Decode(&decoded); err != nil {
		return err
	}
	*v = fromJSON(decoded).(Table)
	return nil
}

func fromJSON(decoded any) Value {
	switch value := decoded.(type) {
	case string:
		return Text(value)
	case bool:
		return Bool(value)
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return Int(whole)
		}
		fraction, _ := value.Float64()
		return Float(fraction)
	case []any:
		list := make(List, 0, len(value))
		for _, item := range value {
			if item != nil {
				list = append(list, fromJSON(item))
			}
		}
		return list
	case map[string]any:
		table := make(Table, len(value))
		for key, item := range value {
			if item != nil {
				table[key] = fromJSON(item)
			}
		}
		return table
	}
	return nil
}

// Text returns the text at key, or "".
func (v Table) Text(key string) string {
	text, _ := v[key].(Text)
	return string(text)
}

// Int returns the integer at key, and whether there is one.
func (v Table) Int(key string) (int64, bool) {
	whole, ok := v[key].(Int)
	return int64(whole), ok
}

// Table returns the table at key, or nil.
func (v Table) Table(key string) Table {
	table, _ := v[key].(Table)
	return table
}

// Texts returns the texts at key, which holds a list or a single one.
func (v Table) Texts(key string) []string {
	items, ok := v[key].(List)
	if !ok {
		items = List{v[key]}
	}
	var texts []string
	for _, item := range items {
		if text, _ := item.(Text); text != "" {
			texts = append(texts, string(text))
		}
	}
	return texts
}

// With returns a copy that also holds more. It is never nil.
func (v Table) With(more Table) Table {
	merged := make(Table, len(v)+len(more))
	maps.Copy(merged, v)
	maps.Copy(merged, more)
	return merged
}

// Without returns a copy that lacks keys.
func (v Table) Without(keys ...string) Table {
	rest := maps.Clone(v)
	for _, key := range keys {
		delete(rest, key)
	}
	return rest
}

// listOf wraps each of texts as a T.
func listOf[T interface {
	~string
	Value
}](texts []string) List {
	list := make(List, len(texts))
	for i, text := range texts {
		list[i] = T(text)
	}
	return list
}
