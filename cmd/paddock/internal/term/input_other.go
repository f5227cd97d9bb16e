//go:build !linux && !darwin && !windows

package term

import (
	"errors"
	"os"
)

func dropInput(*os.File) error { return errors.ErrUnsupported }
