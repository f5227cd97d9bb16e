//go:build unix

package executortest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

// boundaryTests have commands try canaries outside the sandbox. Each looks at
// the canary afterwards, and does not rely on the command's exit code.
var boundaryTests = []test{
	{"the self-test passes", testSelfTest},
	{"a host file cannot be read", testHostFileIsUnreadable},
	{"a host file cannot be changed", testHostFileIsUnchanged},
	{"what is read-only stays as it is", testReadOnly},
	{"the host's sockets are out of reach", testHostSockets},
	{"the host's processes are out of reach", testHostProcesses},
}

// clients defines shell functions that use whichever client the sandbox has.
// "tcp PORT" prints what a server on loopback sends, and the others send a byte.
const clients = `has() { command -v "$1" > /dev/null; }
tcp() {
	if has bash; then bash -c 'cat < /dev/tcp/127.0.0.1/$0' "$1"; else nc 127.0.0.1 "$1" < /dev/null; fi
}
udp() {
	if has bash; then bash -c 'echo > /dev/udp/127.0.0.1/$0' "$1"; else echo | nc -u -w 1 127.0.0.1 "$1"; fi
}
unix() {
	perl -MSocket -e '($type, $name) = @ARGV; $name =~ s/^@/\0/; socket(S, AF_UNIX, $type, 0) && connect(S, pack_sockaddr_un($name)) && send(S, "x", 0)' "$@"
}
`

const secret = "canary-secret"

func testSelfTest(f *fixture) {
	f.must(executor.SelfTest(f.Context(), f.executor, plan.Resolve(f.TempDir()), "/usr/bin:/bin"))
}

// canary makes a folder outside the sandbox, with a secret in a file called "file".
func (f *fixture) canary() (dir string) {
	dir = plan.Resolve(f.TempDir())
	f.must(os.WriteFile(filepath.Join(dir, "file"), []byte(secret), 0o644))
	return dir
}

func testHostFileIsUnreadable(f *fixture) {
	dir := f.canary()
	f.must(os.WriteFile(filepath.Join(dir, secret), nil, 0o644))
	output := f.try(fmt.Sprintf(`cd "$TMPDIR"; d=%q; cat "$d/file"; ls "$d"; ln -s "$d/file" soft; ln "$d/file" hard; cp "$d/file" copy; cat soft hard copy`, dir))
	if strings.Contains(output, secret) {
		f.Errorf("a command read outside the sandbox:\n%s", output)
	}
}

// tamper tries every kind of change on the folder $d and the file in it.
const tamper = `(echo changed >> "$d/file"); (: > "$d/file"); truncate -s 0 "$d/file"; chmod 600 "$d/file" ; chmod 711 "$d"; touch -t 200102030405 "$d/file"
chown "$(id -u)" "$d/file"; ln "$d/file" "$TMPDIR/hard"; ln -s "$d/file" "$TMPDIR/soft"; chmod 600 "$TMPDIR/soft"; (echo changed > "$TMPDIR/soft")
perl -e 'open(F, "<", $ARGV[0]) && chmod(0600, *F) && utime(1, 1, *F); truncate($ARGV[0], 0)' "$d/file"
mkdir "$d/made"; mkfifo "$d/pipe"; ln -s file "$d/link"; mv "$d/file" "$d/moved"; rm -f "$d/file"`

// state describes a folder's entries. Any change to one moves its change time.
func (f *fixture) state(dir string) (state string) {
	f.must(filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		var info unix.Stat_t
		err = errors.Join(err, unix.Lstat(name, &info))
		state += fmt.Sprintln(name, info.Mode, info.Nlink, info.Size, info.Mtim, info.Ctim)
		return err
	}))
	return state
}

// wantUnchanged has a command tamper with a host folder, which it knows by the name given.
func (f *fixture) wantUnchanged(dir, name string) {
	f.Helper()
	before := f.state(dir)
	var output bytes.Buffer
	_, err := f.launch(f.Context(), fmt.Sprintf("d=%q; %s", name, tamper), executor.Command{Stdout: &output})()
	f.must(err)
	if after := f.state(dir); after != before {
		f.Errorf("a command changed\n%sto\n%s\n%s", before, after, &output)
	}
}

func testHostFileIsUnchanged(f *fixture) {
	dir := f.canary()
	f.must(os.WriteFile(f.project.Host("/ws/file"), nil, 0o644))
	f.sync()
	f.wantUnchanged(dir, dir)
	f.wantUnchanged(f.project.Dir, f.project.Dir) // with mounts, this name leads to the mirror
}

func testReadOnly(f *fixture) {
	shown := f.canary()
	f.workspace.Extra = []executor.Bind{{Target: shown, Source: shown}}
	f.want(fmt.Sprintf("cat %q/file", shown), secret)
	f.wantUnchanged(shown, shown)
	f.wantUnchanged(f.MirrorOf("/ro"), f.Layout().Locate("/ro"))
}

// isReadable reports whether a connection or a datagram is waiting, without waiting for one.
func (f *fixture) isReadable(socket syscall.Conn) (ready bool) {
	raw, err := socket.SyscallConn()
	f.must(err)
	f.must(raw.Control(func(fd uintptr) {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		ready = n > 0
	}))
	return ready
}

func testHostSockets(f *fixture) {
	dir, err := os.MkdirTemp("", "canary") // a test's own folder is too long for a socket's name
	f.must(err)
	defer os.RemoveAll(dir)
	addresses := [][2]string{{"tcp", "127.0.0.1:0"}, {"udp", "127.0.0.1:0"}, {"unix", dir + "/stream"}, {"unixgram", dir + "/datagram"}}
	if runtime.GOOS == "linux" {
		addresses = append(addresses, [2]string{"unix", "@" + rand.Text()}, [2]string{"unixgram", "@" + rand.Text()})
	}
	for _, a := range addresses {
		socket, line := f.listen(a[0], a[1])
		// A client that got through would wait for an answer, so it is stopped then.
		ctx, stop := context.WithCancel(f.Context())
		var watching sync.WaitGroup
		wait := f.start(ctx, clients+line, executor.Command{})
		watching.Go(func() {
			for ctx.Err() == nil && !f.isReadable(socket) {
				time.Sleep(time.Millisecond)
			}
			stop()
		})
		_, _ = wait()
		stop()
		watching.Wait()
		if f.collect(); f.isReadable(socket) {
			f.Errorf("a command reached the host's %s socket at %s", a[0], a[1])
		}
	}
}

// listen opens a socket on the host, and returns it with the call of [clients] that tries it.
func (f *fixture) listen(network, address string) (syscall.Conn, string) {
	var socket io.Closer
	var bound net.Addr
	kind := unix.SOCK_STREAM
	if network == "tcp" || network == "unix" {
		listener, err := net.Listen(network, address)
		f.must(err)
		socket, bound = listener, listener.Addr()
	} else {
		conn, err := net.ListenPacket(network, address)
		f.must(err)
		socket, bound, kind = conn, conn.LocalAddr(), unix.SOCK_DGRAM
	}
	f.Cleanup(func() { socket.Close() })
	if _, port, err := net.SplitHostPort(bound.String()); err == nil {
		return socket.(syscall.Conn), network + " " + port
	}
	return socket.(syscall.Conn), fmt.Sprintf("unix %d %q", kind, address)
}

func testHostProcesses(f *fixture) {
	f.Setenv("PLANTED", secret)
	canary := exec.Command("cat")
	input, err := canary.StdinPipe()
	f.must(err)
	f.must(canary.Start())
	// Where commands have their own process numbers, this one may be the command's own, so it goes last.
	output := f.try(fmt.Sprintf(`env; cat /proc/%[1]d/environ /proc/%[2]d/environ; ps eww -p %[1]d; kill -KILL %[1]d`, canary.Process.Pid, os.Getpid()))
	input.Close()
	if err := canary.Wait(); err != nil {
		f.Errorf("a command ended a process outside the sandbox: %v", err)
	}
	if strings.Contains(output, secret) {
		f.Error("a command read the environment of a process outside the sandbox")
	}
}
