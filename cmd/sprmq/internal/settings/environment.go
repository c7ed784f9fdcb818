package settings

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// Variable is the setting's full name.
func (s Setting) Variable() string { return rmq.EnvPrefix + s.Name }

// ReadEnvironment sets from its variable each setting that given does not claim. An empty variable is unset.
func (s *Settings) ReadEnvironment(given func(Setting) bool) error {
	for _, setting := range s.Table() {
		text := os.Getenv(setting.Variable())
		if text == "" || setting.Connection || given(setting) {
			continue
		}
		if err := setting.Value.Set(text); err != nil {
			return fmt.Errorf("%w: %s: %.40q %w", reconcile.ErrInvalid, setting.Variable(), text, err)
		}
	}
	return nil
}

// serviceLink matches what Kubernetes injects for a Service whose name starts with sphere-rabbitmq.
var serviceLink = regexp.MustCompile(`(^|_)(SERVICE_(HOST|PORT)|PORT_\d+_)|PORT=(tcp|udp)://`)

// Mistyped gives a warning for each variable with our prefix that is no setting.
func Mistyped() (warnings []string) {
	var names []string
	for _, setting := range new(Settings).Table() {
		names = append(names, setting.Name)
	}
	for _, entry := range os.Environ() {
		entry, ours := strings.CutPrefix(entry, rmq.EnvPrefix)
		name, text, _ := strings.Cut(entry, "=")
		if !ours || text == "" || slices.Contains(names, name) || serviceLink.MatchString(entry) || reconcile.IsLocationVariable(rmq.EnvPrefix+name) {
			continue
		}
		advice := "`sprmq help MODE` lists the settings"
		if i := slices.IndexFunc(names, func(known string) bool { return strings.HasSuffix(known, "_"+name) }); i >= 0 {
			advice = fmt.Sprintf("did you mean %q?", names[i])
		}
		warnings = append(warnings, fmt.Sprintf("%s is not a setting, and is ignored; %s", topology.Show(rmq.EnvPrefix+name), topology.Suggest(name, names, advice)))
	}
	slices.Sort(warnings)
	return warnings
}
