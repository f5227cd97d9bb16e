//go:build unix

package executor

import "path/filepath"

// Temporary returns the host directories that commands can write and that are
// emptied between them, by the names that a command has for them.
func (s *Session) Temporary() map[string]string {
	return map[string]string{
		"$HOME":    filepath.Join(s.private(), HomeDir),
		"$TMPDIR":  filepath.Join(s.private(), TempDir),
		"/dev/shm": filepath.Join(s.private(), SharedMemoryDir),
	}
}
