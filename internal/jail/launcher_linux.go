package jail

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/jail/boot"
)

// A Launcher is a way of starting jails that works on this machine.
type Launcher struct {
	bwrap   string // the program, or empty if we create the namespaces ourselves
	stageIn string // the host directory for stages, or empty for a private tmpfs
}

// String describes the launcher.
func (l *Launcher) String() string {
	how, where := "namespaces", "memory"
	if l.bwrap != "" {
		how = "bubblewrap (" + l.bwrap + ")"
	}
	return how + ", overlay in " + cmp.Or(l.stageIn, where) + ", seccomp, no capabilities"
}

// Find returns the first launcher that passes a trial. name is "namespaces",
// "bubblewrap", or empty for either. An error says how to mend the machine.
func Find(ctx context.Context, name string, h *Host) (*Launcher, error) {
	// A stage must lie where no command and no tool can see it.
	dirs := slices.DeleteFunc([]string{Resolve(os.TempDir()), Resolve("/var/tmp"), Resolve("/dev/shm")}, func(dir string) bool {
		return within(dir, h.secrets) || h.Shows(dir) || strings.ContainsAny(dir, `,:\`)
	})
	var failures []string
	try := func(name, bwrap string, dirs []string) *Launcher {
		first := errors.New("every temporary directory lies in a mount or is exposed; set TMPDIR to another")
		for i, dir := range dirs {
			l := &Launcher{bwrap: bwrap, stageIn: dir}
			err := l.trial(ctx, h)
			if err == nil {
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
	return nil, fmt.Errorf("%s. %s", strings.Join(failures, "; "), mend(os.ReadFile))
}

// trial runs a real command, and checks that replacing a directory is recorded.
func (l *Launcher) trial(ctx context.Context, h *Host) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	j, err := l.New(Limits{Processes: 256, Memory: 1 << 30, WriteBytes: 1 << 20})
	if err != nil {
		return err
	}
	defer j.Close()
	root, err := j.AddLayer("/", "", true)
	if err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(root.Real("/trial"), 0o755), os.WriteFile(root.Real("/hidden"), nil, 0o644), root.Hide("/hidden")); err != nil {
		return err
	}
	if _, err := j.Furnish(h, ""); err != nil {
		return err
	}
	var output bytes.Buffer
	code, err := j.Run(ctx, Command{
		Argv: []string{h.Shell(), "-c", "! test -e /hidden && rmdir /trial && mkdir /trial"},
		Env:  []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}, Dir: "/", Output: &output,
	})
	if err != nil {
		return err
	}
	if code != 0 || !hasAttribute(root.staged("upper", "/trial"), opaqueAttribute) {
		return fmt.Errorf("the overlay does not work here (exit code %d) %s", code, &output)
	}
	return nil
}

// mend guesses from the machine's settings why namespaces are refused.
func mend(read func(string) ([]byte, error)) string {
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

// explain adds the usual cause to a failure to build the file system.
func (j *Jail) explain(err error) error {
	table, _ := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		point := strings.ReplaceAll(fields[1], `\040`, " ")
		for _, l := range j.layers {
			if l.source == l.Lower && point != l.Lower && Within(point, l.Lower) {
				return fmt.Errorf("another file system is mounted at %s, and an overlay cannot cover it: unmount it, or give the agent a folder without it", Rebase(point, l.Lower, l.Path))
			}
		}
	}
	return fmt.Errorf("starting the sandbox: %w", err)
}

// identity maps ids to themselves. A user may map only their own. Root maps all
// that it has, so that files keep their owners.
func identity(table string, own int) []syscall.SysProcIDMap {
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

// startBubblewrap has bubblewrap build the sandbox and start this program as
// its first process.
func (j *Jail) startBubblewrap() error {
	self, err := os.OpenFile("/proc/self/exe", unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer self.Close()
	// The first process loads libraries from inside the sandbox, so it is
	// filtered from the start.
	filter, err := filterPipe()
	if err != nil {
		return err
	}
	defer filter.Close()
	info, infoEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer info.Close()

	args := strings.Fields(`--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts --unshare-cgroup-try
		--hostname sandbox --as-pid-1 --die-with-parent --new-session --cap-drop ALL --seccomp 5 --info-fd 6 --argv0 ` + boot.Name)
	for _, m := range j.mounts {
		args = append(args, bubblewrapMount(m)...)
	}
	cmd := exec.Command(j.launcher.bwrap, append(args, "/proc/self/fd/4")...)
	cmd.ExtraFiles = []*os.File{self, filter, infoEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = j.start(cmd)
	infoEnd.Close()
	if err != nil {
		return err
	}
	// Killing bubblewrap itself would not wait for the namespace to empty.
	var started struct {
		PID int `json:"child-pid"`
	}
	if json.NewDecoder(info).Decode(&started) != nil || started.PID <= 0 {
		_, _, err := j.expect(boot.Failed)
		return errors.Join(errors.New("bubblewrap did not start"), err)
	}
	j.first, _ = os.FindProcess(started.PID) // it cannot fail on Linux
	_, _ = io.Copy(io.Discard, info)         // bubblewrap dies if its last write is refused
	return nil
}

func bubblewrapMount(m boot.Mount) (args []string) {
	switch {
	case m.Kind == boot.Proc:
		return []string{"--proc", m.Target, "--remount-ro", m.Target}
	case m.Kind == boot.Device:
		return []string{"--dev-bind", m.Sources[0], m.Target}
	case m.Kind == boot.Bind && m.Writable:
		return []string{"--bind", m.Sources[0], m.Target}
	case m.Kind == boot.Bind:
		return []string{"--ro-bind", m.Sources[0], m.Target}
	}
	for _, source := range slices.Backward(m.Sources) {
		args = append(args, "--overlay-src", source)
	}
	if m.Writable {
		return append(args, "--overlay", m.Upper, m.Work, m.Target)
	}
	return append(args, "--ro-overlay", m.Target)
}

// filterPipe returns a pipe that holds the seccomp program.
func filterPipe() (*os.File, error) {
	filter, err := boot.Filter()
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if err := binary.Write(w, binary.NativeEndian, filter); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}
