package namespaces

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/launch"
	"github.com/paddock/paddock/internal/executor/namespaces/boot"
	"github.com/paddock/paddock/internal/executor/seccomp"
)

// startBubblewrap runs bubblewrap, which builds the sandbox and starts this
// program as the sandbox's first process.
func startBubblewrap(bwrap string, mounts []boot.Mount, private string) (p *launch.Process, first *os.Process, err error) {
	self, err := os.OpenFile("/proc/self/exe", unix.O_PATH, 0)
	if err != nil {
		return nil, nil, err
	}
	defer self.Close()
	// The first process loads libraries from inside the sandbox, so the seccomp filter
	// must apply from the start.
	filter, err := filterPipe()
	if err != nil {
		return nil, nil, err
	}
	defer filter.Close()
	info, infoEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer info.Close()

	args := strings.Fields(`--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts --unshare-cgroup-try
		--hostname sandbox --as-pid-1 --new-session --cap-drop ALL --seccomp 5 --info-fd 6 --argv0 ` + boot.Name)
	for _, m := range mounts {
		if m.Kind == boot.Device {
			if m.Source, err = bindableDevice(m.Source, path.Dir(private)); err != nil {
				infoEnd.Close()
				return nil, nil, err
			}
		}
		args = append(args, bubblewrapMount(m)...)
	}
	cmd := exec.Command(bwrap, append(args, "/proc/self/fd/4")...)
	cmd.ExtraFiles = []*os.File{self, filter, infoEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p, err = launch.Start(cmd)
	infoEnd.Close()
	if err != nil {
		return nil, nil, err
	}
	// Find the first process so that it can be killed directly. Killing bubblewrap
	// would not wait for the processes in the namespace to exit.
	var started struct {
		PID int `json:"child-pid"`
	}
	if json.NewDecoder(info).Decode(&started) != nil || started.PID <= 0 {
		return p, cmd.Process, nil // bubblewrap has failed, and opening the sandbox says why
	}
	first, _ = os.FindProcess(started.PID) // it cannot fail on Linux
	_, _ = io.Copy(io.Discard, info)       // bubblewrap dies if its last write is refused
	return p, first, nil
}

// bindableDevice returns the device node to bind into the sandbox. If this user
// owns the device, as root does, the result is a copy in dir: bubblewrap cannot bind a
// device read-only, so a command could change the mode of the original.
func bindableDevice(device, dir string) (string, error) {
	var info unix.Stat_t
	if err := unix.Stat(device, &info); err != nil || int(info.Uid) != os.Geteuid() {
		return device, err
	}
	clone := path.Join(dir, path.Base(device))
	_ = os.Remove(clone) // an earlier sandbox's
	return clone, os.NewSyscallError("copying "+device, unix.Mknod(clone, info.Mode, int(info.Rdev)))
}

func bubblewrapMount(m boot.Mount) []string {
	switch {
	case m.Kind == boot.Proc:
		return []string{"--proc", m.Target, "--remount-ro", m.Target}
	case m.Kind == boot.Device:
		return []string{"--dev-bind", m.Source, m.Target}
	case m.Writable:
		return []string{"--bind", m.Source, m.Target}
	}
	return []string{"--ro-bind", m.Source, m.Target}
}

// filterPipe returns a pipe that holds the seccomp program.
func filterPipe() (*os.File, error) {
	filter, err := seccomp.Base()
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
