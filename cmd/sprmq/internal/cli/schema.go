package cli

import (
	"context"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

func (s *session) schema(context.Context) error {
	schema := func() string { return string(reconcile.Schema()) }
	return s.show(forms{
		text:     schema,
		markdown: schema,
		json:     func() (string, error) { return schema(), nil },
	})
}
