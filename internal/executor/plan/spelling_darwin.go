package plan

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/rules"
)

// spelled returns a resolved path in the letter case that its disk has. Paths are
// compared as text, so a secret that was typed in another case would be missed.
func spelled(p string) string {
	fd, err := unix.Open(p, unix.O_EVTONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return p
	}
	defer unix.Close(fd)
	buffer := new([unix.PathMax]byte)
	var pinner runtime.Pinner
	pinner.Pin(buffer)
	defer pinner.Unpin()
	_, err = unix.FcntlInt(uintptr(fd), unix.F_GETPATH, int(uintptr(unsafe.Pointer(buffer))))
	// The answer may be another of a file's hard links.
	if actual := unix.ByteSliceToString(buffer[:]); err == nil && rules.Fold(actual) == rules.Fold(p) {
		return actual
	}
	return p
}
