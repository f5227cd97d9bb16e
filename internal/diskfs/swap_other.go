//go:build unix && !linux && !darwin

package diskfs

import "errors"

func (*Dir) exchange(_, _ string) error               { return errors.ErrUnsupported }
func (*Dir) moveExclusive(string, *Dir, string) error { return errors.ErrUnsupported }
