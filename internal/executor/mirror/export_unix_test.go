//go:build unix

package mirror

// SetFreeSpace makes every disk seem to have this many bytes free, until restore is called.
func SetFreeSpace(bytes int64) (restore func()) {
	before := freeSpace
	freeSpace = func(string) (int64, error) { return bytes, nil }
	return func() { freeSpace = before }
}
