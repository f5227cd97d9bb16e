package term

import (
	"os"

	"golang.org/x/sys/windows"
)

func dropInput(terminal *os.File) error {
	return windows.FlushConsoleInputBuffer(windows.Handle(terminal.Fd()))
}
