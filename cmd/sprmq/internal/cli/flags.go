package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sphere-rabbitmq/sprmq/cmd/sprmq/internal/settings"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

var shortFlags = map[string]string{"TOPOLOGY_FILE": "f", "OUTPUT": "o"}

// addFlags gives a mode's command a flag for each setting that the mode uses.
func (s *session) addFlags(command *cobra.Command) {
	command.Flags().SortFlags = false
	for _, setting := range s.Table() {
		if !setting.UsedBy(command.Name()) {
			continue
		}
		help := fmt.Sprintf("%s [%s]", setting.Help, setting.Name)
		flag := command.Flags().VarPF(flagValue{setting.Value}, setting.Flag(), shortFlags[setting.Name], help)
		if kind := setting.Value.Type(); kind == settings.Switch {
			flag.NoOptDefVal, flag.DefValue = "true", "false"
		} else if choices := strings.Split(kind, "|"); len(choices) > 1 {
			_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
		}
	}
}

// flagValue refuses to take the next flag for its value. After an empty shell
// variable, it would swallow a --dry-run, or put --password=SECRET into an error.
type flagValue struct{ settings.Value }

func (v flagValue) Set(text string) error {
	flag, _, _ := strings.Cut(text, "=")
	if _, isFlag := settingOf(flag); isFlag {
		return fmt.Errorf("is missing; give one before %s", flag)
	}
	return v.Value.Set(text)
}

// settingOf finds the setting of a flag such as --limit, whichever mode uses it.
func settingOf(flag string) (settings.Setting, bool) {
	for _, setting := range new(settings.Settings).Table() {
		if flag == "--"+setting.Flag() {
			return setting, true
		}
	}
	return settings.Setting{}, false
}

// flagError replaces pflag's errors, which quote what was typed. A slip can put a secret anywhere in that.
func (s *session) flagError(command *cobra.Command, err error) error {
	help := fmt.Sprintf("`%s --help` lists the flags", command.CommandPath())
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if _, ours := invalid.GetFlag().Value.(flagValue); !ours { // cobra's own, whose parser quotes the value
			return fmt.Errorf("--%s takes no value", invalid.GetFlag().Name)
		}
		return fmt.Errorf("the value of --%s %w", invalid.GetFlag().Name, invalid.Unwrap())
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return fmt.Errorf("--%s needs a value; %s", missing.GetFlag().Name, help)
	}
	if syntax, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return fmt.Errorf("%s is not a flag; write --name or --name=value", s.place(syntax.GetSpecifiedFlag()))
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	switch {
	case !ok:
		return errors.New("the flags cannot be read; " + help)
	case unknown.GetSpecifiedShortnames() != "":
		return fmt.Errorf("there is no flag -%s; most have only a long name, such as --password, and %s", unknown.GetSpecifiedName(), help)
	}
	flag := "--" + unknown.GetSpecifiedName()
	if setting, known := settingOf(flag); known && len(setting.Modes) > 0 {
		return fmt.Errorf("%s has no %s; it is for %s", command.Name(), flag, strings.Join(setting.Modes, ", "))
	}
	var flags []string
	command.Flags().VisitAll(func(known *pflag.Flag) { flags = append(flags, "--"+known.Name) })
	return fmt.Errorf("%s is not a flag of %s; %s", s.place(flag), command.Name(), topology.Suggest(flag, flags, help))
}

// place points at an argument without showing it.
func (s *session) place(argument string) string {
	index := slices.IndexFunc(s.typed, func(typed string) bool {
		return typed == argument || strings.HasPrefix(typed, argument+"=")
	})
	return fmt.Sprint("argument ", index+1)
}
