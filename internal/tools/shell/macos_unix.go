//go:build unix

package shell

import (
	"runtime"

	"github.com/paddock/paddock/internal/executor/plan"
)

const onMac = runtime.GOOS == "darwin"

// byOS returns the first of two values, or on macOS the second.
func byOS(usual, mac string) string {
	if onMac {
		return mac
	}
	return usual
}

// setUpMac leads programs that ignore XDG_CACHE_HOME there, such as Go and pip, to
// the build cache, and Apple's compilers to their SDK.
func (s *confined) setUpMac(env map[string]string) {
	if !onMac {
		return
	}
	s.host.AddHomeLink("Library/Caches", plan.Cache)
	if _, sdk := plan.DeveloperTools(); sdk != "" {
		env["SDKROOT"] = sdk
	}
}

// systemPrograms returns the folder of the system's own git, make and compilers.
// It is empty on a Mac that has none.
func systemPrograms() string {
	if !onMac {
		return "/usr/bin"
	}
	bin, _ := plan.DeveloperTools()
	return bin
}
