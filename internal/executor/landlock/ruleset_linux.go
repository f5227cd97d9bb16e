package landlock

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

const (
	readFile = ll.AccessFSExecute | ll.AccessFSReadFile
	readDir  = readFile | ll.AccessFSReadDir
	write    = ll.AccessFSWriteFile | ll.AccessFSTruncate
	writeDir = write | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSRefer |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
)

// ruleset returns the Landlock rules for a layout. They grant no port, because
// the supervisor binds and connects for commands.
func ruleset(layout executor.Layout, abi int) (*os.File, error) {
	configs := []landlock.Config{landlock.V2, landlock.V3, landlock.V4, landlock.V5, landlock.V6}
	config := configs[min(abi-oldestABI, len(configs)-1)]
	var rules []landlock.Rule
	allow := func(path string, access landlock.AccessFSSet) {
		rules = append(rules, landlock.PathAccess(access&config.HandledAccessFS, path).IgnoreIfMissing())
	}
	for _, b := range layout.Binds {
		info, err := os.Stat(b.Source)
		switch {
		case err != nil && !b.Writable: // a toolchain may have been removed
		case err != nil:
			return nil, err
		case !info.IsDir():
			allow(b.Source, readFile)
		case !b.Writable:
			allow(b.Source, readDir)
		case isShared(layout, b): // a socket here would be within reach of other sessions
			allow(b.Source, readDir|writeDir)
		default:
			allow(b.Source, readDir|writeDir|ll.AccessFSMakeSock)
		}
	}
	for _, device := range plan.Devices {
		allow(device, ll.AccessFSReadFile|write|ll.AccessFSIoctlDev)
	}
	// A rule cannot name /proc/self for every process. Landlock itself keeps the
	// environment, memory and descriptors of processes outside unreadable.
	allow("/proc", ll.AccessFSReadFile|ll.AccessFSReadDir)
	fd, _, err := config.NewRulesetFD(rules...)
	if err != nil {
		return nil, fmt.Errorf("making the Landlock rules: %w", err)
	}
	return os.NewFile(uintptr(fd), "ruleset"), nil
}

// isShared reports a folder that other sessions may use too, such as the build
// cache. A session's own lie beside its private directory.
func isShared(layout executor.Layout, b executor.Bind) bool {
	return !executor.Within(b.Source, filepath.Dir(layout.Private))
}
