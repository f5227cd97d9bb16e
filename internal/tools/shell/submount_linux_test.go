package shell

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/sandbox"
)

// The test runs itself again in namespaces of its own, so that it can mount
// without root and leaves no mount behind.
func TestAFileSystemInsideAMountIsMirrored(t *testing.T) {
	const inner = "PADDOCK_TEST_MAY_MOUNT"
	if os.Getenv(inner) == "" {
		cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inner+"=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
		if os.Geteuid() != 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{
				Cloneflags:  unix.CLONE_NEWNS | unix.CLONE_NEWUSER,
				UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
				GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
				AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
			}
		}
		output, err := cmd.CombinedOutput()
		if cmd.Process == nil || err == nil && strings.Contains(string(output), "--- SKIP") {
			testenv.Missing(t, "this test needs a mount namespace and Landlock:\n"+string(output))
		} else if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		testenv.Missing(t, "this test needs to mount: "+err.Error())
	}
	eachLayout(t, func(t *testing.T, cfg sandbox.Config) {
		dir := tree(t, t.TempDir(), map[string]string{"a volume/covered": marker})
		b := open(t, project(dir), cfg)
		must(t, unix.Mount("tmpfs", dir+"/a volume", "tmpfs", 0, ""))
		tree(t, dir, map[string]string{"a volume/inner": "old"})
		b.want("ls */; echo new > */inner", "inner")
		b.holds("/ws/a volume/inner", "new\n")
		must(t, b.tool.Close())
		must(t, unix.Unmount(dir+"/a volume", unix.MNT_DETACH))
	})
}
