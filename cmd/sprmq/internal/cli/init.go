package cli

import (
	"context"
	"errors"
)

func (s *session) initFile(context.Context) error { return errors.ErrUnsupported }
