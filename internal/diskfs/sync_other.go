//go:build !linux

package diskfs

import "errors"

const canSyncAll = false

func (*Dir) syncAll() error { return errors.ErrUnsupported }
