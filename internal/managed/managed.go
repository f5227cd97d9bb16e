// Package managed says where the machine's managed file is.
package managed

import "runtime"

// Override replaces the usual path, if it is set. Tests and packagers set it, the latter with
// the linker's -X flag. No variable of the environment can, since users control those.
var Override string

// Path returns the path of the managed file, which need not exist.
func Path() string {
	switch {
	case Override != "":
		return Override
	case runtime.GOOS == "windows":
		return `C:\ProgramData\paddock\managed.yaml`
	}
	return "/etc/paddock/managed.yaml"
}
