package namespaces

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/executor"
)

// A Launcher is an [executor.Executor] that is known to work on this machine.
type Launcher struct {
	host  *Host
	bwrap string // bubblewrap's path, or empty if Paddock creates the namespaces itself
}

// String implements [executor.Executor].
func (l *Launcher) String() string {
	how := "namespaces"
	if l.bwrap != "" {
		how = "bubblewrap (" + l.bwrap + ")"
	}
	return how + ", seccomp, no capabilities"
}

// Probe describes the launcher that [Find] returns for this machine.
func Probe(ctx context.Context, name string) (string, error) {
	l, err := Find(ctx, name, NewHost(nil))
	if err != nil {
		return "", err
	}
	return l.String(), nil
}

// Find returns the first launcher that passes [executor.SelfTest]. The name is
// "namespaces", "bubblewrap", or empty for either. An error says how to fix the machine.
func Find(ctx context.Context, name string, h *Host) (*Launcher, error) {
	if !slices.Contains([]string{"", "namespaces", "bubblewrap"}, name) {
		return nil, fmt.Errorf("there is no launcher %q: use namespaces or bubblewrap", name)
	}
	var failures []string
	works := func(name string, l *Launcher) bool {
		err := l.selfTest(ctx)
		if err != nil {
			failures = append(failures, name+": "+strings.Join(strings.Fields(err.Error()), " "))
		}
		return err == nil
	}
	if l := (&Launcher{host: h}); name != "bubblewrap" && works("namespaces", l) {
		return l, nil
	}
	if name != "namespaces" {
		if bwrap, err := exec.LookPath("bwrap"); err != nil {
			failures = append(failures, "bubblewrap: bwrap is not on PATH")
		} else if within(Resolve(bwrap), h.secrets) {
			failures = append(failures, "bubblewrap: the bwrap on PATH lies in a mount, where an agent could change it")
		} else if l := (&Launcher{h, bwrap}); works("bubblewrap (0.9 or later is needed)", l) {
			return l, nil
		}
	}
	return nil, fmt.Errorf("%s. %s", strings.Join(failures, "; "), suggestFix(os.ReadFile))
}

func (l *Launcher) selfTest(ctx context.Context) error {
	dir, err := l.host.LockTemp()
	if err != nil {
		return err
	}
	defer dir.Release()
	return executor.SelfTest(ctx, l, dir.Path, l.host.Shell(), "/usr/bin:/bin:"+os.Getenv("PATH"))
}

// suggestFix guesses from the machine's settings why namespaces are unavailable,
// and returns advice for the user.
func suggestFix(read func(string) ([]byte, error)) string {
	is := func(setting, value string) bool {
		data, err := read("/proc/sys/" + setting)
		return err == nil && strings.TrimSpace(string(data)) == value
	}
	exists := func(name string) bool { _, err := read(name); return err == nil }
	switch {
	case is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts user namespaces here: install the profile in packaging/apparmor, or bubblewrap 0.9 or later with its own profile"
	case is("kernel/unprivileged_userns_clone", "0"):
		return "User namespaces are switched off: run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case is("user/max_user_namespaces", "0"):
		return "User namespaces are switched off: run `sudo sysctl user.max_user_namespaces=15000`"
	case exists("/.dockerenv") || exists("/run/.containerenv"):
		return "A container must allow user namespaces: start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	}
	return "The sandbox needs Linux 5.15 or later with unprivileged user namespaces"
}

// identityMap maps user or group IDs to themselves. An ordinary user may map only
// their own ID. Root maps every ID that it has, so that files keep their owners.
func identityMap(table string, own int) []syscall.SysProcIDMap {
	var ranges []syscall.SysProcIDMap
	if os.Geteuid() == 0 {
		data, _ := os.ReadFile(table)
		for line := range strings.Lines(string(data)) {
			var first, outside, size int
			if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
				ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
			}
		}
	}
	if ranges == nil {
		return []syscall.SysProcIDMap{{ContainerID: own, HostID: own, Size: 1}}
	}
	return ranges
}
