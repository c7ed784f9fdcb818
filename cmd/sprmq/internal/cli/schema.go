package cli

import (
	"context"
	"errors"
)

func (s *session) schema(context.Context) error { return errors.ErrUnsupported }
