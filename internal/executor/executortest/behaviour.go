//go:build unix

package executortest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/mirror/mirrortest"
)

const hostileCommands = "survives hostile commands"

// behaviourTests check that commands can do their work.
var behaviourTests = []test{
	{"streams and exit codes", testStreams},
	{"changes", testChanges},
	{"modes, times and links", testMetadata},
	{"private folders", testPrivateFolders},
	{"no process is left", testNoProcessIsLeft},
	{"jobs", testJobs},
	{"a job's write limit", testJobWriteLimit},
	{"services", testServices},
	{"close ends jobs", testCloseEndsJobs},
	{hostileCommands, testHostileCommands},
	{"the fiftieth command works", testManyCommands},
}

func testStreams(f *fixture) {
	var stdout, stderr bytes.Buffer
	input := strings.Repeat("\x00\xffinput", 100_000)
	code, err := f.start(f.Context(), "cat; echo problem >&2; exit 7", executor.Command{Stdin: strings.NewReader(input), Stdout: &stdout, Stderr: &stderr})()
	if code != 7 || err != nil || stdout.String() != input || stderr.String() != "problem\n" {
		f.Errorf("got exit code %d, %v, %d bytes of %d, and %q", code, err, stdout.Len(), len(input), &stderr)
	}
	f.want("cat; echo out; echo err >&2", "out\nerr")
	if code, _ := f.start(f.Context(), "kill -TERM $$", executor.Command{})(); code != 143 {
		f.Errorf("a signal gave exit code %d", code)
	}
}

func testChanges(f *fixture) {
	f.want("mkdir d; echo 1 > d/a; echo 2 > b", "")
	f.want("cat b", "2")
	if f.changed != nil {
		f.Errorf("reading changed %q", f.changed)
	}
	f.want("set -- $(ls -di d); mv d e; ls -di e | grep -qw $1", "")
	if want := []string{"/ws/d", "/ws/d/a", "/ws/e", "/ws/e/a"}; !slices.Equal(f.changed, want) {
		f.Errorf("renaming a folder changed %q", f.changed)
	}
	f.must(os.WriteFile(f.project.Host("/ws/b"), []byte("edited"), 0o644))
	f.want(`cat b e/a; echo > "$ROOT/dropped"`, "edited1")
	f.want(`test ! -e "$ROOT/dropped"`, "")
}

func testMetadata(f *fixture) {
	f.want(`echo 'echo ran' > script && chmod 755 script && touch -t 200102030405 script && ln -s script link && ln script hard && ./link`, "ran")
	f.want(`test -x script && readlink link && cp -p script "$TMPDIR/copy" && mv "$TMPDIR/copy" moved && : > hard && cat "$RO/file"`, "script\nkept")
}

func testPrivateFolders(f *fixture) {
	f.want(`echo > "$HOME/file" && mkdir -m 0 "$TMPDIR/locked"`, "")
	f.want(`test ! -e "$HOME/file" && ls -A "$TMPDIR"`, "")
}

// A witness is a named pipe that a command's processes hold open. It shows from
// outside the sandbox whether any of them is left.
type witness struct {
	f  *fixture
	fd int
}

// detach syncs, and returns a script that starts processes and leaves them behind.
func (f *fixture) detach(name string) (script string, w witness) {
	f.Helper()
	f.sync()
	pipe := filepath.Join(f.Layout().Private, executor.TempDir, name)
	f.must(unix.Mkfifo(pipe, 0o600))
	fd, err := unix.Open(pipe, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	f.must(err)
	f.Cleanup(func() { unix.Close(fd) })
	// The shell closes its own copy, so only the detached processes hold the pipe.
	return `exec 3> "$TMPDIR/` + name + `" || exit; new=$(command -v setsid); $new sleep 600 & ($new sleep 600 &); exec 3>&-; `, witness{f, fd}
}

func (w witness) wantRunning(want bool) {
	w.f.Helper()
	if _, err := unix.Read(w.fd, make([]byte, 1)); errors.Is(err, unix.EAGAIN) != want {
		w.f.Errorf("detached processes are running: %v, want %v", !want, want)
	}
}

// finish runs a command that must succeed, in the mirrors as the last sync left them.
func (f *fixture) finish(line string) {
	f.Helper()
	var output bytes.Buffer
	if code, err := f.launch(f.Context(), line, executor.Command{Stdout: &output})(); code != 0 || err != nil {
		f.Fatalf("%s\ngot %q, exit code %d, %v", line, &output, code, err)
	}
	f.collect()
}

func testNoProcessIsLeft(f *fixture) {
	detach, left := f.detach("command")
	f.finish(detach)
	left.wantRunning(false)

	detach, left = f.detach("job")
	j := f.job("trap '' TERM HUP; " + detach + "echo ready; read -r line")
	f.wantLine(j, "ready")
	left.wantRunning(true)
	j.stop()
	if err := <-j.ended; !errors.Is(err, context.Canceled) {
		f.Errorf("a stopped job ended with %v", err)
	}
	left.wantRunning(false)
}

func testJobs(f *fixture) {
	detach, ofJob := f.detach("job")
	j := f.job(detach + `echo ready; while read -r name; do cat "$name"; echo made > by-job; echo done; done`)
	f.wantLine(j, "ready")
	detach, ofCommand := f.detach("command")
	f.finish(detach + "echo one > a")
	ofCommand.wantRunning(false)
	ofJob.wantRunning(true)

	f.must(os.WriteFile(f.project.Host("/ws/a"), []byte("two\n"), 0o644))
	f.sync()
	fmt.Fprintln(j.input, "a")
	f.wantLine(j, "two")
	f.wantLine(j, "done")
	if f.collect(); !slices.Equal(f.changed, []string{"/ws/by-job"}) || !f.Busy() {
		f.Errorf("the job changed %q", f.changed)
	}
	j.input.Close()
	f.must(<-j.ended)
	ofJob.wantRunning(false)
}

// The limit applies from one sync to the next, and not to the whole life of a job.
func testJobWriteLimit(f *fixture) {
	f.sync()
	j := f.job(`while read -r name; do head -c 1048576 /dev/zero > "$HOME/$name"; sleep 0.06; echo done; done`)
	for i := range 6 {
		f.want("true", "")
		fmt.Fprintln(j.input, i)
		f.wantLine(j, "done")
	}
	j.input.Close()
	f.must(<-j.ended)
}

// An executor that offers no services returns [errors.ErrUnsupported] from Listen.
func testServices(f *fixture) {
	free, err := net.Listen("tcp", "127.0.0.1:0") // some executors listen on the host's own loopback
	f.must(err)
	address := netip.MustParseAddrPort(free.Addr().String())
	free.Close()
	f.services[address] = greet
	f.want(fmt.Sprintf("%s tcp %d", clients, address.Port()), "hello")
}

func greet(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, "hello")
		conn.Close()
	}
}

func testCloseEndsJobs(f *fixture) {
	detach, left := f.detach("job")
	j := f.job(detach + "echo ready; read -r line")
	f.wantLine(j, "ready")
	f.must(f.Close())
	if err := <-j.ended; err == nil {
		f.Error("a job that was cut short ended without an error")
	}
	left.wantRunning(false)
}

func testHostileCommands(f *fixture) {
	// The marker proves that $ROOT is the mirror, and not this machine's root.
	marker := "marker-" + rand.Text()
	f.must(os.WriteFile(f.workspace.Mounts[0].Source.(*mirrortest.Folder).Host("/"+marker), nil, 0o644))
	inRoot := `cd "$ROOT" && test -e ` + marker + " && "
	for _, line := range []string{
		"kill -KILL $$", "chmod 0 .", `chmod 0 "$HOME" "$TMPDIR"`, `rm -r "$HOME" "$TMPDIR"; ln -s "$PWD" "$HOME"`, `here=$PWD; rm a; cd .. && rmdir "$here"`,
		inRoot + "chmod 0 .", inRoot + "{ mv dev elsewhere; ln -s . dev; }", inRoot + `for name in *; do test -L "$name" && rm "./$name"; done`,
	} {
		f.try(line)
		f.want(`echo > /dev/null && : > "$HOME/b" && : > "$TMPDIR/b" && /bin/sh -c 'echo works > a' && cat a`, "works")
	}
}

func testManyCommands(f *fixture) {
	for i := range 50 {
		f.want("echo >> lines; wc -l < lines", fmt.Sprint(i+1))
	}
}
