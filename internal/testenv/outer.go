package testenv

import (
	"os"

	"github.com/paddock/paddock/internal/managed"
)

// absent is a folder that cannot exist.
const absent = "/dev/null/absent"

// NoManagedFile is a flag for go build. The program will not look for this machine's managed file.
const NoManagedFile = "-ldflags=-X=github.com/paddock/paddock/internal/managed.Override=" + absent

// IgnoreManagedFile keeps this process from looking for this machine's managed file.
func IgnoreManagedFile() { managed.Override = absent }

// IgnoreOuterFiles keeps this process from reading the managed and personal files of
// whoever runs the tests. Call it from TestMain.
func IgnoreOuterFiles() {
	IgnoreManagedFile()
	if config, err := os.UserConfigDir(); err == nil && os.Getenv("GOENV") == "" {
		_ = os.Setenv("GOENV", config+"/go/env") // the go command must still find its settings
	}
	// These fail only for a malformed name.
	_ = os.Setenv("XDG_CONFIG_HOME", absent)
	_ = os.Unsetenv("PADDOCK_MANAGED_CONFIG")
}
