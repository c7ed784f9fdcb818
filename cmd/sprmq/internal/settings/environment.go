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

// Typo is a variable with our prefix that is no setting.
type Typo struct {
	// Variable is fit for a terminal.
	Variable, Advice string
	// Restricts is set where the setting that was probably meant narrows a run.
	Restricts bool
}

// Typos lists them in order.
func Typos() (typos []Typo) {
	table := new(Settings).Table()
	var names []string
	for _, setting := range table {
		names = append(names, setting.Name)
	}
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		entry, ours := strings.CutPrefix(entry, rmq.EnvPrefix)
		name, text, _ := strings.Cut(entry, "=")
		if !ours || text == "" || slices.Contains(names, name) || serviceLink.MatchString(entry) || reconcile.IsLocationVariable(rmq.EnvPrefix+name) {
			continue
		}
		typo := Typo{Variable: topology.Show(rmq.EnvPrefix + name), Advice: "`sprmq help MODE` lists the settings"}
		meant := slices.Index(names, topology.Nearest(name, names))
		if meant < 0 {
			meant = slices.IndexFunc(names, func(known string) bool { return strings.HasSuffix(known, "_"+name) })
		}
		if meant >= 0 {
			typo.Advice, typo.Restricts = fmt.Sprintf("did you mean %q?", names[meant]), table[meant].Restricts
		}
		typos = append(typos, typo)
	}
	return typos
}
