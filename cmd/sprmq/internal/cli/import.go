package cli

import (
	"context"
	"errors"
)

func (s *session) importFile(context.Context) error { return errors.ErrUnsupported }
