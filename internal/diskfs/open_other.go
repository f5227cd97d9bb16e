//go:build !linux

package diskfs

import "errors"

func (*Dir) subAtOnce(string) (*Dir, error) { return nil, errors.ErrUnsupported }
