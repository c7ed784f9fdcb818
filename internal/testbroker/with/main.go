// Command with runs a command beside a fresh broker, which tests in it share.
// With -settings the command also gets the variables that point sprmq there.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

func main() {
	settings := flag.Bool("settings", false, "set SPHERE_RABBITMQ_* for the command")
	flag.Parse()
	if err := run(flag.Args(), *settings); err != nil {
		fmt.Fprintln(os.Stderr, "with:", err)
		os.Exit(1)
	}
}

func run(args []string, settings bool) error {
	if len(args) == 0 {
		return errors.New("usage: with [-settings] COMMAND [ARGUMENT...]")
	}
	testbroker.ClearEnvironment()
	broker, err := testbroker.Launch(testbroker.Options{})
	if err != nil {
		return err
	}
	defer broker.Close()
	fmt.Fprintf(os.Stderr, "RabbitMQ %s is up at %s\n", broker.Version, broker.ManagementURL())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.Env = append(os.Environ(), broker.Handover())
	if settings {
		command.Env = append(command.Env, broker.Environment()...)
	}
	return command.Run()
}
