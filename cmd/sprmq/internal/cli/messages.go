package cli

import (
	"context"
	"errors"
)

func (s *session) peek(context.Context) error { return errors.ErrUnsupported }

func (s *session) replay(context.Context) error { return errors.ErrUnsupported }
