//go:build unix && !darwin

package mirror

// createClone does nothing, since this system clones only into a file that exists.
func (dir) createClone(string, int) bool { return false }
