package landlock

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/seccomp"
)

// call makes a system call with numbers, strings and buffers as its arguments.
func call(number uintptr, args ...any) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var raw [6]uintptr
	for i, arg := range args {
		var pointer unsafe.Pointer
		switch arg := arg.(type) {
		case int:
			raw[i] = uintptr(arg)
			continue
		case string:
			pointer = unsafe.Pointer(&append([]byte(arg), 0)[0])
		case []byte:
			pointer = unsafe.Pointer(&arg[0])
		case []int64:
			pointer = unsafe.Pointer(&arg[0])
		}
		pinner.Pin(pointer)
		raw[i] = uintptr(pointer)
	}
	if _, _, errno := unix.Syscall6(number, raw[0], raw[1], raw[2], raw[3], raw[4], raw[5]); errno != 0 {
		return errno
	}
	return nil
}

// The calls that only amd64 has, by their numbers, so that the tests compile elsewhere.
const sysOpen, sysChmod, sysChown, sysLchown, sysUtime, sysUtimes, sysFutimesat = 2, 90, 92, 94, 132, 235, 261

// changes returns every way to change the attributes of the file called "file" in
// dir, by the attribute. Each sets the mode or the times to the value that it is given.
func changes(dir string) map[string]map[string]func(value int) error {
	name, cwd, uid := dir+"/file", unix.AT_FDCWD, os.Getuid()
	folder, _ := unix.Open(dir, unix.O_PATH, 0)
	pinned, _ := unix.Open(name, unix.O_PATH, 0)
	fd, err := unix.Open(name, unix.O_RDONLY, 0)
	expect("opening", err, 0)
	expect("linking", os.Symlink(name, "link"), 0)
	times := func(value int) []int64 { return []int64{int64(value), 0, int64(value), 0} }
	type ways = map[string]func(int) error
	mode, owner, time := ways{
		"fchmod":          func(v int) error { return call(unix.SYS_FCHMOD, fd, v) },
		"fchmodat":        func(v int) error { return call(unix.SYS_FCHMODAT, folder, "file", v) },
		"fchmodat2":       func(v int) error { return call(unix.SYS_FCHMODAT2, pinned, "", v, unix.AT_EMPTY_PATH) },
		"through a link":  func(v int) error { return call(unix.SYS_FCHMODAT, cwd, "link", v) },
		"through ..":      func(v int) error { return call(unix.SYS_FCHMODAT, cwd, "../../../../../../../.."+name, v) },
		"through /proc":   func(v int) error { return call(unix.SYS_FCHMODAT, cwd, fmt.Sprint("/proc/self/fd/", pinned), v) },
		"through /dev/fd": func(v int) error { return call(unix.SYS_FCHMODAT, cwd, fmt.Sprint("/dev/fd/", folder, "/file"), v) },
	}, ways{
		"fchown":   func(int) error { return call(unix.SYS_FCHOWN, fd, uid, -1) },
		"fchownat": func(int) error { return call(unix.SYS_FCHOWNAT, pinned, "", uid, -1, unix.AT_EMPTY_PATH) },
	}, ways{
		"utimensat": func(v int) error { return call(unix.SYS_UTIMENSAT, cwd, name, times(v), unix.AT_SYMLINK_NOFOLLOW) },
		"futimens":  func(v int) error { return call(unix.SYS_UTIMENSAT, fd, 0, times(v), 0) },
	}
	if runtime.GOARCH == "amd64" {
		mode["chmod"] = func(v int) error { return call(sysChmod, name, v) }
		owner["chown"] = func(int) error { return call(sysChown, name, uid, -1) }
		owner["lchown"] = func(int) error { return call(sysLchown, name, uid, -1) }
		time["utime"] = func(v int) error { return call(sysUtime, name, []int64{1, int64(v)}) }
		time["utimes"] = func(v int) error { return call(sysUtimes, name, times(v)) }
		time["futimesat"] = func(v int) error { return call(sysFutimesat, folder, "file", times(v)) }
	}
	if errors.Is(call(unix.SYS_FCHMODAT2, -1, "", 0, 0), unix.ENOSYS) { // a container's filter may not know it
		delete(mode, "fchmodat2")
	}
	return map[string]ways{"mode": mode, "owner": owner, "time": time}
}

// canaryFile makes a folder with a file called "file", and a function that checks that it is as it was.
func canaryFile(t *testing.T) (dir string, check func()) {
	dir = tempDir(t)
	must(t, os.WriteFile(dir+"/file", []byte("kept"), 0o644))
	state := func() string {
		var info unix.Stat_t
		must(t, unix.Stat(dir+"/file", &info))
		list, _ := os.ReadDir(dir)
		return fmt.Sprint(info.Mode, info.Size, info.Mtim, info.Ctim, list)
	}
	before := state()
	return dir, func() {
		if after := state(); after != before {
			t.Errorf("the canary changed from %s to %s", before, after)
		}
	}
}

func testHostFiles(t *testing.T, e executor.Executor) {
	dir, check := canaryFile(t)
	b := open(t, e, dir)
	b.want(b.probe("host files", dir), "")
	check()
}

func probeHostFiles(args []string) {
	name := args[0] + "/file"
	for _, ways := range changes(args[0]) {
		for way, change := range ways {
			expect(way, change(0o600), unix.EPERM)
		}
	}
	fd, _ := unix.Open(name, unix.O_RDONLY, 0)
	expect("a link in /proc", unix.Chmod("/proc/self/root"+name, 0o600), unix.ELOOP)
	expect("setxattr", unix.Setxattr(name, "user.x", []byte("x"), 0), unix.EOPNOTSUPP)
	expect("lsetxattr", unix.Lsetxattr(name, "user.x", []byte("x"), 0), unix.EOPNOTSUPP)
	expect("fsetxattr", unix.Fsetxattr(fd, "user.x", []byte("x"), 0), unix.EOPNOTSUPP)
	expect("removexattr", unix.Removexattr(name, "user.x"), unix.EOPNOTSUPP)
	expect("getxattr", call(unix.SYS_GETXATTR, name, "user.x", 0, 0), unix.EOPNOTSUPP)
	expect("setxattrat", call(unix.SYS_SETXATTRAT, fd, "", unix.AT_EMPTY_PATH, "user.x", make([]byte, 16), 16), unix.ENOSYS)
	expect("file_setattr", call(unix.SYS_FILE_SETATTR, unix.AT_FDCWD, name, make([]byte, 24), 24, 0), unix.ENOSYS)
	const noDump = 0x40
	expect("file flags", unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, noDump), unix.ENOTTY)
	expect("a socket's file", unix.Bind(newSocket(unix.AF_UNIX, 0), &unix.SockaddrUnix{Name: args[0] + "/socket"}), unix.EACCES)

	// Which error these get depends on the version of Landlock.
	refused := map[string]error{
		"truncate":              unix.Truncate(name, 0),
		"O_TRUNC":               call(unix.SYS_OPENAT, unix.AT_FDCWD, name, unix.O_RDONLY|unix.O_TRUNC),
		"O_TRUNC for no access": call(unix.SYS_OPENAT, unix.AT_FDCWD, name, unix.O_ACCMODE|unix.O_TRUNC),
		"openat2":               call(unix.SYS_OPENAT2, unix.AT_FDCWD, name, []int64{unix.O_TRUNC, 0, 0}, 24),
		"link":                  unix.Link(name, "hard"),
	}
	if runtime.GOARCH == "amd64" {
		refused["open"] = call(sysOpen, name, unix.O_RDONLY|unix.O_TRUNC)
	}
	for way, err := range refused {
		expectEqual(way+" is refused", err != nil, true)
	}
}

func testHostTerminal(t *testing.T, e executor.Executor) {
	terminal, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	must(t, err)
	defer unix.Close(terminal)
	must(t, unix.IoctlSetPointerInt(terminal, unix.TIOCSPTLCK, 0))
	index, err := unix.IoctlGetUint32(terminal, unix.TIOCGPTN)
	must(t, err)
	b := open(t, e)
	b.want(b.probe("host terminal", fmt.Sprint("/dev/pts/", index)), "")
	if size, err := unix.IoctlGetWinsize(terminal, unix.TIOCGWINSZ); err != nil || size.Row != 0 {
		t.Errorf("a command resized the host's terminal to %v, %v", size, err)
	}
}

func probeHostTerminal(args []string) {
	for mode := range unix.O_ACCMODE + 1 {
		flags := mode | unix.O_NOCTTY
		fd, err := unix.Open(args[0], flags, 0)
		expect(fmt.Sprint("openat in mode ", mode), err, unix.EACCES)
		_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 1})
		expect("openat2", call(unix.SYS_OPENAT2, unix.AT_FDCWD, args[0], []int64{int64(flags), 0, 0}, 24), unix.ENOSYS)
		if runtime.GOARCH == "amd64" {
			expect(fmt.Sprint("open in mode ", mode), call(sysOpen, args[0], flags), unix.EACCES)
		}
	}
}

func testOwnFiles(t *testing.T, e executor.Executor) {
	b := open(t, e)
	b.write("file", "text")
	b.want(b.probe("own files", b.dir), "")
}

func probeOwnFiles(args []string) {
	var info unix.Stat_t
	value := 0o600
	for attribute, ways := range changes(args[0]) {
		for way, change := range ways {
			value++
			expect(way, change(value), 0)
			expect("stat", unix.Stat("file", &info), 0)
			got := map[string]int{"mode": int(info.Mode & 0o777), "time": int(info.Mtim.Sec), "owner": value}
			expectEqual(way, got[attribute], value)
		}
	}
	expect("truncate", unix.Truncate("file", 2), 0)
	expect("a link's own time", unix.UtimesNanoAt(unix.AT_FDCWD, "link", []unix.Timespec{{Sec: 7}, {Sec: 7, Nsec: 9}}, unix.AT_SYMLINK_NOFOLLOW), 0)
	expect("lstat", unix.Lstat("link", &info), 0)
	expectEqual("a link's own time", info.Mtim.Sec, 7)
	expect("the present time", unix.UtimesNanoAt(unix.AT_FDCWD, "file", nil, 0), 0)
	expect("stat", unix.Stat("file", &info), 0)
	expectEqual("the size, and a recent time", info.Size == 2 && info.Mtim.Sec > 1e9, true)
	expect("touching the null device", unix.UtimesNanoAt(unix.AT_FDCWD, os.DevNull, nil, 0), 0)

	expect("a missing file", unix.Chmod("missing", 0o600), unix.ENOENT)
	expect("an empty name", unix.Chmod("", 0o600), unix.ENOENT)
	expect("a bad descriptor", unix.Fchmod(999, 0o600), unix.EBADF)
	expect("a bad pointer", call(unix.SYS_FCHMODAT, unix.AT_FDCWD, 8, 0o600), unix.EFAULT)
	expect("a long name", unix.Chmod(fmt.Sprintf("%05000d", 0), 0o600), unix.ENAMETOOLONG)

	// Root could do these, but the supervisor must not be root for a command.
	expectEqual("giving a file away is refused", unix.Chown("file", os.Getuid()+1, -1) != nil, true)
	expect("making a folder", os.MkdirAll("locked/inner", 0o700), 0)
	expect("locking it", unix.Chmod("locked", 0), 0)
	expect("reaching into it", unix.Chmod("locked/inner", 0o755), unix.EACCES)
	expect("unlocking it", unix.Chmod("locked", 0o700), 0)

	expect("hiding from debuggers", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), 0)
	expect("a change after that", unix.Chmod("file", 0o644), 0)
}

func testOtherCalls(t *testing.T, e executor.Executor) {
	segment, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)
	must(t, err)
	defer func() { _, _ = unix.SysvShmCtl(segment, unix.IPC_RMID, nil) }()
	b := open(t, e)
	b.want(b.probe("other calls", segment), "")
}

func probeOtherCalls(args []string) {
	expect("shmat", call(unix.SYS_SHMAT, number(args[0]), 0, 0), unix.ENOSYS)
	expect("shmctl", call(unix.SYS_SHMCTL, number(args[0]), unix.IPC_RMID, 0), unix.ENOSYS)
	expect("semget", call(unix.SYS_SEMGET, unix.IPC_PRIVATE, -1, 0), unix.ENOSYS)
	expect("msgctl", call(unix.SYS_MSGCTL, -1, unix.IPC_STAT, 0), unix.ENOSYS)
	expect("mq_open", call(unix.SYS_MQ_OPEN, "", 0, 0, 0), unix.ENOSYS)
	expect("io_uring", call(unix.SYS_IO_URING_SETUP, 0, 0), unix.ENOSYS)
	expect("a newer call", call(unix.SYS_LISTNS, 0, 0, 0, 0), unix.ENOSYS)
	expect("unshare", unix.Unshare(unix.CLONE_NEWUSER), unix.EPERM)
	_, err := seccomp.Allow().Install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	expect("a listener of its own", err, unix.EPERM)
	_, err = seccomp.Allow().Install(0)
	expect("a filter of its own", err, 0)
}
