package cli

import (
	"context"
	"errors"
)

func (s *session) route(context.Context) error { return errors.ErrUnsupported }
