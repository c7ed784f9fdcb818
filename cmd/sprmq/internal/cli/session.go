package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/sphere-rabbitmq/sprmq/cmd/sprmq/internal/settings"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

// session is one run of the command.
type session struct {
	settings.Settings
	// started is set once the arguments have been understood.
	started bool
	// secrets are masked in the last error.
	secrets []string
}

func (s *session) run(ctx context.Context, m mode) error {
	s.Logger = s.newLogger()
	for _, warning := range settings.Mistyped() {
		fmt.Fprintln(os.Stderr, "sprmq: warning:", warning)
	}
	if s.DebugOnly && m.name == "destroy" { // ignoring it would delete far more than was meant
		return fmt.Errorf("%w: SPHERE_RABBITMQ_DEBUG_ONLY is for purge, and destroy would delete everything; unset it", reconcile.ErrInvalid)
	}
	if m.verb == nil {
		return m.run(s, ctx)
	}
	s.Approve = func(result *reconcile.Result) bool { return s.AutoApprove || s.ask(ctx, result) }
	return s.report(m.verb(ctx, s.Options))
}

func (s *session) newLogger() *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.LevelInfo}
	if s.Verbose {
		options.Level = slog.LevelDebug
	}
	if s.Output == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
