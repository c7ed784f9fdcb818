package cli

import (
	"context"

	"github.com/sphere-rabbitmq/sprmq/reconcile/manifest"
)

func (s *session) schema(context.Context) error { return s.print(string(manifest.Schema())) }
