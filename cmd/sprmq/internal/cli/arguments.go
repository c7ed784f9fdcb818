package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func modeNames() (names []string) {
	for _, m := range modes {
		names = append(names, m.name)
	}
	return names
}

// withMode puts the mode of the environment in front of arguments that name none.
func withMode(args []string) ([]string, error) {
	name := strings.ToLower(strings.TrimSpace(os.Getenv(rmq.EnvPrefix + "MODE")))
	if name == "" || len(args) > 0 && (!strings.HasPrefix(args[0], "-") || args[0] == "--version") {
		return args, nil
	}
	if !slices.Contains(modeNames(), name) {
		return nil, fmt.Errorf("%w: %sMODE: %.40q is not a mode; %s", reconcile.ErrInvalid, rmq.EnvPrefix, name, modeAdvice(name))
	}
	return append([]string{name}, args...), nil
}

// modeAdvice says what to type in place of name, which is no mode.
func modeAdvice(name string) string {
	switch {
	case name == "migrate" || name == "prune":
		const advice = "type `sprmq plan --%[1]s` to preview it and `sprmq apply --%[1]s` to do it, or set %[2]s%[3]s=true"
		return fmt.Sprintf(advice, name, rmq.EnvPrefix, strings.ToUpper(name))
	case namesFiles(name):
		return "put one before the file, as in `sprmq plan FILE`"
	}
	names := modeNames()
	return topology.Suggest(name, names, "use one of "+strings.Join(names, ", "))
}

// takeFiles reads the arguments after the mode as if each had --file. An error
// never shows one: it may be the second half of a password that was not quoted.
func (s *session) takeFiles(mode string, args []string) error {
	if len(args) > 0 && slices.Contains([]string{"export", "init", "schema"}, mode) {
		return errors.New(mode + " takes no argument; to write a file, give --output-file FILE")
	}
	for _, arg := range args {
		if !namesFiles(arg) {
			const advice = "check the path, or give it with its flag, as in --queue NAME or --prune=false"
			return fmt.Errorf("%s is taken for a topology file, and no file matches it; %s", s.place(arg), advice)
		}
	}
	s.Files = append(s.Files, args...)
	return nil
}

func namesFiles(pattern string) bool {
	matches, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
	return len(matches) > 0 || exists(pattern)
}
