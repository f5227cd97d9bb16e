package namespaces

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/namespaces/boot"
)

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
		if m.Kind == boot.Device {
			if m.Sources[0], err = j.disown(m.Sources[0]); err != nil {
				infoEnd.Close()
				return err
			}
		}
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

// disown returns a device to bind in place of one that this user owns, as root
// does. Bubblewrap cannot bind it read-only, and an owner may change its mode.
func (j *Jail) disown(device string) (string, error) {
	var info unix.Stat_t
	if err := unix.Stat(device, &info); err != nil || int(info.Uid) != os.Geteuid() {
		return device, err
	}
	twin := path.Join(j.stage, path.Base(device))
	return twin, os.NewSyscallError("copying "+device, unix.Mknod(twin, info.Mode, int(info.Rdev)))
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
