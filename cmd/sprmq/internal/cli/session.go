package cli

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/sphere-rabbitmq/sprmq/actions"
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
	switch err := s.prepare(ctx); {
	case err != nil:
		return err
	case m.verb == nil:
		return m.run(s, ctx)
	case s.scheduled():
		return s.repeat(ctx, m.verb)
	}
	return s.report(m.verb(ctx, s.Options))
}

// prepare completes the settings, and refuses those that do not go together.
func (s *session) prepare(ctx context.Context) error {
	s.Logger = s.newLogger()
	s.Approve = func(result *reconcile.Result) bool { return s.AutoApprove || s.ask(ctx, result) }
	for _, warning := range settings.Mistyped() {
		warn(warning)
	}
	if s.DebugOnly && s.Mode == "destroy" { // ignoring it would delete far more than was meant
		return fmt.Errorf("%w: SPHERE_RABBITMQ_DEBUG_ONLY is for purge, and destroy would delete everything; unset it", reconcile.ErrInvalid)
	}
	return s.checkSchedule()
}

func (s *session) newLogger() *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.LevelInfo}
	if s.Verbose {
		options.Level = slog.LevelDebug
	}
	if s.Output == "json" {
		return slog.New(slog.NewJSONHandler(defused(actions.DefuseJSON), options))
	}
	return slog.New(slog.NewTextHandler(stderr, options))
}
