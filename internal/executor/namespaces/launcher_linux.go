package namespaces

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/executor"
)

// A Launcher is a way of starting sandboxes that works on this machine.
type Launcher struct {
	bwrap       string // the program, or empty if we create the namespaces ourselves
	stateParent string // the host directory that holds state directories, or empty for a private tmpfs
}

// String describes the launcher.
func (l *Launcher) String() string {
	how, where := "namespaces", "memory"
	if l.bwrap != "" {
		how = "bubblewrap (" + l.bwrap + ")"
	}
	return how + ", overlay in " + cmp.Or(l.stateParent, where) + ", seccomp, no capabilities"
}

// Probe describes the launcher that [Find] returns for this machine.
func Probe(ctx context.Context, name string) (string, error) {
	l, err := Find(ctx, name, NewHost(nil))
	if err != nil {
		return "", err
	}
	return l.String(), nil
}

// Find returns the first launcher that can run a test command. name is
// "namespaces", "bubblewrap", or empty for either. If no launcher works, the error
// says how to fix the machine's configuration.
func Find(ctx context.Context, name string, h *Host) (*Launcher, error) {
	if !slices.Contains([]string{"", "namespaces", "bubblewrap"}, name) {
		return nil, fmt.Errorf("there is no launcher %q: use namespaces or bubblewrap", name)
	}
	dirs := []string{Resolve(os.TempDir()), Resolve("/var/tmp")}
	// Bubblewrap's overlays flush their whole file system when they end.
	if _, free := tmpfsSpace("/dev/shm"); free > 4*setupAllowance {
		dirs = slices.Insert(dirs, 0, Resolve("/dev/shm"))
	}
	// A state directory must not be visible to any command or tool.
	dirs = slices.DeleteFunc(dirs, func(dir string) bool {
		return within(dir, h.secrets) || h.Shows(dir) || strings.ContainsAny(dir, `,:\`)
	})
	var failures []string
	try := func(name, bwrap string, dirs []string) *Launcher {
		first := errors.New("every temporary directory lies in a mount or is exposed; set TMPDIR to another")
		for i, dir := range dirs {
			l := &Launcher{bwrap: bwrap, stateParent: dir}
			err := l.selfTest(ctx, h)
			if err == nil {
				if dir != "" {
					removeAbandoned(dir)
				}
				return l
			} else if i == 0 {
				first = err
			}
		}
		failures = append(failures, name+": "+strings.Join(strings.Fields(first.Error()), " "))
		return nil
	}
	if name != "bubblewrap" {
		// Before Linux 6.6 a tmpfs lacks the attributes that an overlay needs.
		if l := try("namespaces", "", append([]string{""}, dirs...)); l != nil {
			return l, nil
		}
	}
	if name != "namespaces" {
		if bwrap, err := exec.LookPath("bwrap"); err != nil {
			failures = append(failures, "bubblewrap: bwrap is not on PATH")
		} else if within(Resolve(bwrap), h.secrets) {
			failures = append(failures, "bubblewrap: the bwrap on PATH lies in a mount, where an agent could change it")
		} else if l := try("bubblewrap (0.11 or later is needed)", bwrap, dirs); l != nil {
			return l, nil
		}
	}
	return nil, fmt.Errorf("%s. %s", strings.Join(failures, "; "), suggestFix(os.ReadFile))
}

// selfTest runs a real command, and checks that the overlay records the
// replacement of a directory.
func (l *Launcher) selfTest(ctx context.Context, h *Host) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	sb, err := l.New(executor.Limits{Processes: 256, Memory: 1 << 30, WriteBytes: 1 << 20})
	if err != nil {
		return err
	}
	defer sb.Close()
	root, err := sb.AddLayer("/", "", true)
	if err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(root.Real("/trial"), 0o755), os.WriteFile(root.Real("/hidden"), nil, 0o644), root.Hide("/hidden")); err != nil {
		return err
	}
	if _, err := sb.MountSystem(h, ""); err != nil {
		return err
	}
	var output bytes.Buffer
	code, err := sb.Run(ctx, Command{
		Argv: []string{h.Shell(), "-c", "! test -e /hidden && rmdir /trial && mkdir /trial"},
		Env:  []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}, Dir: "/", Output: &output,
	})
	if err != nil {
		return err
	}
	if code != 0 || !hasAttribute(root.partPath("upper", "/trial"), opaqueAttribute) {
		return fmt.Errorf("the overlay does not work here (exit code %d) %s", code, &output)
	}
	return nil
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
		return "AppArmor restricts user namespaces here: install the profile in packaging/apparmor, or bubblewrap 0.11 or later with its own profile"
	case is("kernel/unprivileged_userns_clone", "0"):
		return "User namespaces are switched off: run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case is("user/max_user_namespaces", "0"):
		return "User namespaces are switched off: run `sudo sysctl user.max_user_namespaces=15000`"
	case exists("/.dockerenv") || exists("/run/.containerenv"):
		return "A container must allow user namespaces: start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	}
	return "The sandbox needs Linux 5.15 or later with unprivileged user namespaces and overlayfs"
}

// startError wraps a failure to build the sandbox in [executor.ErrNotStarted]. It
// names the usual cause, a file system mounted inside a layer, if there is one.
func (sb *Sandbox) startError(err error) error {
	table, _ := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		point := strings.ReplaceAll(fields[1], `\040`, " ")
		for _, l := range sb.layers {
			if l.source == l.Lower && point != l.Lower && executor.Within(point, l.Lower) {
				return fmt.Errorf("%w: another file system is mounted at %s, and an overlay cannot cover it. Unmount it, or give the agent a folder without it", executor.ErrNotStarted, executor.Rebase(point, l.Lower, l.Path))
			}
		}
	}
	return fmt.Errorf("%w: %w", executor.ErrNotStarted, err)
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
