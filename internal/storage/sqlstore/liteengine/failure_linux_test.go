package liteengine

import (
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock/paddock/internal/storage"
	st "github.com/paddock/paddock/internal/storage/storagetest"
	"github.com/paddock/paddock/internal/testenv"
)

func TestFrozenHolderKeepsItsThread(t *testing.T) {
	path := newPath(t)
	db, peer := openAt(t, path), st.StartPeer(t, path)
	peer.Do("begin a", "append one")
	st.OK(t, peer.Signal(syscall.SIGSTOP))
	st.Is(t, errOf(db.Acquire(t.Context(), "a")), storage.ErrBusy)
	st.OK(t, st.Begin(t, db, "b").Append(t, "other threads go on"))
	st.OK(t, peer.Signal(syscall.SIGCONT))
	peer.Do("append two", "end")
	st.Begin(t, db, "a")
}

// The test runs itself again in namespaces where it may mount a small disk.
func TestFullDisk(t *testing.T) {
	const variable = "PADDOCK_TEST_SMALL_DISK"
	dir := os.Getenv(variable)
	if dir == "" {
		cmd := osexec.Command(os.Args[0], "-test.run=^TestFullDisk$")
		cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		if output, err := cmd.CombinedOutput(); cmd.ProcessState == nil || strings.Contains(string(output), "cannot mount") {
			testenv.Missing(t, "allow unprivileged user namespaces to run this test")
		} else if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4m"); err != nil {
		t.Fatal("cannot mount: ", err)
	}

	path, filler := filepath.Join(dir, "paddock.db"), filepath.Join(dir, "filler")
	fill := func() { st.Is(t, os.WriteFile(filler, make([]byte, 5<<20), 0o600), syscall.ENOSPC) }
	for range 2 { // a new database, then one that exists
		fill()
		st.Is(t, errOf(Open(t.Context(), path, DefaultBusyTimeout)), storage.ErrFull)
		st.OK(t, os.Remove(filler))
		st.OK(t, openAt(t, path).Close())
	}

	db := openAt(t, path)
	w := st.Begin(t, db, "a")
	st.OK(t, w.Append(t, "before"))
	fill()
	err := w.Append(t, "refused")
	st.Is(t, err, storage.ErrFull)
	st.Says(t, err, path, "free some space")
	st.OK(t, os.Remove(filler))
	st.OK(t, w.Append(t, "after"))
	if entries := st.Collect(t, db.Entries(t.Context(), "a", 0)); len(entries) != 2 {
		t.Errorf("%d entries, want 2", len(entries))
	}
}
