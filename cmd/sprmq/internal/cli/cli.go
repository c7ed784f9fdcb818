// Package cli turns settings into a run of one mode.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sphere-rabbitmq/sprmq/cmd/sprmq/internal/report"
	"github.com/sphere-rabbitmq/sprmq/cmd/sprmq/internal/settings"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

const about = `sprmq keeps a RabbitMQ broker in step with topology files.

Every setting is a variable that starts with SPHERE_RABBITMQ_, and a flag.
The mode is SPHERE_RABBITMQ_MODE, or the first argument.

Exit codes: 0 done, 1 invalid file or settings, 2 the plan is blocked, 3 the broker
or the system failed, 4 a switch or approval is missing, 5 drift found.`

// Main runs the command line and returns the exit code.
func Main(version string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A reader that leaves, as head does, must not end a migration halfway.
	signal.Ignore(syscall.SIGPIPE)

	s := &session{}
	root := s.command(version)
	args, err := withMode(os.Args[1:])
	if err == nil {
		root.SetArgs(args)
		if err = root.ExecuteContext(ctx); err != nil && !s.started {
			err = fmt.Errorf("%w: %w", reconcile.ErrInvalid, err)
		}
	}
	if err != nil {
		fmt.Fprintln(stderr, "sprmq:", report.ErrorText(err, s.secrets))
	}
	return report.ExitCode(err)
}

// withMode puts the mode of the environment in front of arguments that name none.
func withMode(args []string) ([]string, error) {
	name := strings.ToLower(strings.TrimSpace(os.Getenv(rmq.EnvPrefix + "MODE")))
	if name == "" || len(args) > 0 && (!strings.HasPrefix(args[0], "-") || args[0] == "--version") {
		return args, nil
	}
	var names []string
	for _, m := range modes {
		if names = append(names, m.name); m.name == name {
			return append([]string{name}, args...), nil
		}
	}
	return nil, fmt.Errorf("%w: %sMODE: %.40q is not a mode; %s", reconcile.ErrInvalid, rmq.EnvPrefix, name,
		topology.Suggest(name, names, "use one of "+strings.Join(names, ", ")))
}

func (s *session) command(version string) *cobra.Command {
	if build, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(version, build.Main.Version)
	}
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: "sprmq", Long: about, Version: version, SilenceErrors: true, SilenceUsage: true,
		RunE: func(root *cobra.Command, _ []string) error {
			root.SetOut(os.Stderr)
			return errors.Join(root.Help(), errors.New("no mode: set SPHERE_RABBITMQ_MODE, or give it as the first argument"))
		},
	}
	for _, m := range modes {
		root.AddCommand(s.modeCommand(m))
	}
	root.AddCommand(s.actionCommand())
	root.InitDefaultCompletionCmd()
	if powershell, _, err := root.Find([]string{"completion", "powershell"}); err == nil {
		powershell.Aliases = []string{"pwsh"}
	}
	return root
}

func (s *session) modeCommand(m mode) *cobra.Command {
	command := &cobra.Command{
		Use: m.name, Short: m.summary, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			s.started = true
			if err := s.ReadEnvironment(func(setting settings.Setting) bool { return command.Flags().Changed(setting.Flag()) }); err != nil {
				return err
			}
			s.Mode = m.name
			return s.run(command.Context(), m)
		},
	}
	command.Flags().SortFlags = false
	for _, setting := range s.Table() {
		if !setting.UsedBy(m.name) {
			continue
		}
		flag := command.Flags().VarPF(setting.Value, setting.Flag(), shortFlags[setting.Name], fmt.Sprintf("%s [%s]", setting.Help, setting.Name))
		if kind := setting.Value.Type(); kind == settings.Switch {
			flag.NoOptDefVal, flag.DefValue = "true", "false"
		} else if choices := strings.Split(kind, "|"); len(choices) > 1 {
			_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
		}
	}
	return command
}

var shortFlags = map[string]string{"TOPOLOGY_FILE": "f", "OUTPUT": "o"}
