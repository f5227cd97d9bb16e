//go:build amd64

package supervisor

import "golang.org/x/sys/unix"

// firstUnused begins the numbers below firstShared that have no call yet.
const firstUnused = unix.SYS_UPROBE + 1

func semaphoreCalls() []uint32 { return []uint32{unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP} }

// openCalls gives the argument that holds the flags, for each call that opens a file.
func openCalls() map[uint32]int { return map[uint32]int{unix.SYS_OPEN: 1, unix.SYS_OPENAT: 2} }

// olderAttributeCalls are the calls that newer machines never had.
func olderAttributeCalls() map[uint32]form {
	return map[uint32]form{
		unix.SYS_CHMOD:     {byPath, setMode, 0},
		unix.SYS_CHOWN:     {byPath, setOwner, 0},
		unix.SYS_LCHOWN:    {byLink, setOwner, 0},
		unix.SYS_UTIME:     {byPath, setTimes(seconds), 0},
		unix.SYS_UTIMES:    {byPath, setTimes(microseconds), 0},
		unix.SYS_FUTIMESAT: {byDirOrFile, setTimes(microseconds), 0},
	}
}
