package conn

import (
	"cmp"
	"reflect"
	"strings"
	"sync"

	"github.com/kelseyhightower/envconfig"
)

// Setting describes one field of Variables.
type Setting struct {
	// Name is the variable's, without a prefix.
	Name string
	Help string
	// Secret values are never shown.
	Secret bool
	// Address is set where the setting alone says which broker is meant.
	Address bool

	configField string
}

// Settings lists the fields of Variables, in their order. Callers share the slice.
var Settings = sync.OnceValue(func() []Setting {
	// Asking envconfig for the names keeps them the ones that it reads.
	var names strings.Builder
	if err := envconfig.Usagef("", &Variables{}, &names, "{{range .}}{{usage_key .}} {{end}}"); err != nil {
		panic(err)
	}
	var settings []Setting
	for i, name := range strings.Fields(names.String()) {
		field := reflect.TypeFor[Variables]().Field(i)
		settings = append(settings, Setting{
			Name:        name,
			Help:        field.Tag.Get("desc"),
			Secret:      field.Tag.Get("secret") == "true",
			Address:     field.Tag.Get("address") == "true",
			configField: cmp.Or(field.Tag.Get("config"), field.Name),
		})
	}
	return settings
})

// FieldOf points at the setting's field of config: a *string, *[]string, *int or **bool.
// config is a *runtime.Config, which this package cannot name because runtime imports it.
func (s Setting) FieldOf(config any) any {
	return reflect.ValueOf(config).Elem().FieldByName(s.configField).Addr().Interface()
}
