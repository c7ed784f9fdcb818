package cli

import (
	"context"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

func (s *session) schema(context.Context) error { return s.print(string(reconcile.Schema())) }
