package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/sphere-rabbitmq/sprmq/cmd/sprmq/internal/report"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

func (s *session) toStdout() bool { return s.OutputFile == "" || s.OutputFile == "-" }

// print writes a mode's whole result where OUTPUT_FILE says.
func (s *session) print(result string) (err error) {
	if s.toStdout() {
		_, err = os.Stdout.WriteString(result)
	} else if err = os.WriteFile(s.OutputFile, []byte(result), 0o644); err != nil {
		err = fmt.Errorf("SPHERE_RABBITMQ_OUTPUT_FILE: %w", err)
	}
	return err
}

func colourful(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func (s *session) newReport(result *reconcile.Result, err error) report.Report {
	s.secrets = result.Secrets
	return report.Report{Result: result, Mode: s.Mode, Err: err, Verbose: s.Verbose}
}

// report prints a verb's result in the form that OUTPUT asks for, and passes its error on.
func (s *session) report(result *reconcile.Result, failure error) error {
	r := s.newReport(result, failure)
	switch s.Output {
	case "json":
		text, err := r.JSON()
		return cmp.Or(err, s.print(text), failure)
	case "markdown":
		return cmp.Or(s.print(r.Markdown()), failure)
	}
	return cmp.Or(s.print(r.Text(s.toStdout() && colourful(os.Stdout))), failure)
}

// fail shows a result's diagnostics on standard error, for a mode whose own result is a file.
func (s *session) fail(result *reconcile.Result, failure error) error {
	fmt.Fprint(os.Stderr, s.newReport(result, failure).Text(colourful(os.Stderr)))
	return failure
}

// ask shows the plan and waits for a typed yes. A pipe cannot give one.
func (s *session) ask(ctx context.Context, result *reconcile.Result) bool {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	fmt.Fprint(os.Stderr, s.newReport(result, nil).Text(colourful(os.Stderr)))
	for _, plan := range result.Plans {
		fmt.Fprintln(os.Stderr, "Broker:", plan.Broker)
	}
	fmt.Fprintf(os.Stderr, "\nThis cannot be undone. Type yes to %s: ", s.Mode)
	answer := make(chan string, 1)
	go func() {
		typed, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.TrimSpace(typed)
	}()
	select {
	case typed := <-answer:
		return typed == "yes"
	case <-ctx.Done():
		return false
	}
}
