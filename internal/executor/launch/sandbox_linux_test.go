package launch

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/namespaces/boot"
	"github.com/paddock/paddock/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openWithoutMounts opens a sandbox that has only its processes to itself.
func openWithoutMounts(t *testing.T) *Sandbox {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{boot.Name}, SysProcAttr: &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
	}}
	p, err := Start(cmd)
	if err != nil {
		testenv.Missing(t, "user namespaces: "+err.Error())
	}
	p.List = func() (string, []int) { return "", nil }
	sb, err := Open(t.Context(), p, boot.Spec{MaxProcesses: 64, MaxFileSize: 1}, executor.Limits{Processes: 32, Memory: 1 << 30})
	must(t, err)
	t.Cleanup(sb.Close)
	return sb
}

func TestAStoppedChildDoesNotKeepTheSandboxAlive(t *testing.T) {
	sb := openWithoutMounts(t)
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	defer input.Close()
	waitForJob, err := sb.Start(t.Context(), executor.Command{
		Argv: []string{"/bin/sh", "-c", "read -r _; [ $PPID = 1 ] && kill -s STOP -- -1; echo $?; read -r _"}, Dir: "/", Stdin: stdin, Stdout: stdout,
	})
	must(t, err)

	// A lease on the next command's program holds its process just before it executes.
	program := filepath.Join(t.TempDir(), "program")
	must(t, os.WriteFile(program, []byte("#!/bin/sh\n"), 0o700))
	leased, err := os.Open(program)
	must(t, err)
	defer leased.Close()
	_, err = unix.FcntlInt(leased.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	must(t, err)
	go func() {
		if wait, err := sb.Start(t.Context(), executor.Command{Argv: []string{program}, Dir: "/"}); err == nil {
			_, _ = wait()
		}
	}()
	for lease := unix.F_WRLCK; lease == unix.F_WRLCK; time.Sleep(time.Millisecond) {
		lease, err = unix.FcntlInt(leased.Fd(), unix.F_GETLEASE, 0)
		must(t, err)
	}
	_, err = io.WriteString(input, "\n")
	must(t, err)
	if status, err := bufio.NewReader(output).ReadString('\n'); status != "0\n" {
		t.Fatalf("the job could not stop the child: %q, %v", status, err)
	}

	must(t, sb.process.input.Close()) // all that the first process sees of a killed Paddock
	_, _ = waitForJob()
	<-sb.Done()
	if state := sb.process.cmd.ProcessState; !state.Success() {
		t.Errorf("the first process did not end by itself: %v", state)
	}
}
