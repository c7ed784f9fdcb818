package cli

import (
	"context"
	"errors"
)

func (s *session) graph(context.Context) error { return errors.ErrUnsupported }
