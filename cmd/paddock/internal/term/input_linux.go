package term

import (
	"os"

	"golang.org/x/sys/unix"
)

func dropInput(terminal *os.File) error {
	return unix.IoctlSetInt(int(terminal.Fd()), unix.TCFLSH, unix.TCIFLUSH)
}
