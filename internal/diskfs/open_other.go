//go:build !linux

package diskfs

func (*Dir) subAtOnce(string) (*Dir, bool) { return nil, false }
