package term

import (
	"os"

	"golang.org/x/sys/unix"
)

func dropInput(terminal *os.File) error {
	return unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCFLUSH, unix.TCIFLUSH)
}
