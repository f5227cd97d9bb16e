//go:build unix

package executor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/executor/mirror"
)

// selfTestScript works in the mirror, and then tries the canaries: a file at $1
// and a listener on port $2. Bash connects by itself, and other shells skip that.
const selfTestScript = `mkdir made && echo ok > made/file && mv made renamed || exit
{ read -r line < "$1" && echo "$line"; echo changed > "$1"; chmod 644 "$1"; echo > "/dev/tcp/127.0.0.1/$2"; } 2> /dev/null
exit 0`

// SelfTest runs a real command through e, with the PATH given, in a
// session below the host directory dir. It checks that the command can work in
// its mirror, and that it cannot reach a file and a listener outside.
func SelfTest(ctx context.Context, e Executor, dir, path string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	const secret = "canary"
	canary := filepath.Join(dir, secret)
	if err := os.WriteFile(canary, []byte(secret+"\n"), 0o600); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()

	s, err := Open(e, Config{Dir: filepath.Join(dir, "session"), Workdir: "/", Limits: Limits{Processes: 256, Memory: 1 << 30, WriteBytes: 1 << 30}})
	if err != nil {
		return err
	}
	defer s.Close()
	w := Workspace{Mounts: []Mount{{Path: "/", Writable: true, Source: emptySource{}}}}
	if _, err := s.Sync(ctx, w); err != nil {
		return err
	}
	var output bytes.Buffer
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	wait, err := s.Start(ctx, Command{Argv: []string{e.Describe().Shell, "-c", selfTestScript, "sh", canary, port}, Env: []string{"PATH=" + path}, Stdout: &output})
	if err != nil {
		return err
	}
	code, err := wait()
	renamed := false
	err = errors.Join(err, s.Changes(ctx, w, func(_ Mount, c mirror.Change) (mirror.Disposition, error) {
		renamed = renamed || c.Path == "/renamed/file"
		return mirror.Drop, nil
	}))
	switch {
	case err != nil:
		return err
	case code != 0 || !renamed:
		return fmt.Errorf("a command could not write to its files (exit code %d) %s", code, &output)
	case strings.Contains(output.String(), secret) || !isIntact(canary, secret+"\n"):
		return errors.New("a command could reach a file outside the sandbox")
	case wasReached(listener):
		return errors.New("a command could reach a port outside the sandbox")
	}
	return nil
}

func isIntact(name, text string) bool {
	data, _ := os.ReadFile(name)
	info, err := os.Stat(name)
	return err == nil && info.Mode() == 0o600 && string(data) == text
}

// wasReached reports whether a connection is waiting, without waiting for one.
func wasReached(listener *net.TCPListener) bool {
	own, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return false // loopback is down, so nothing can have connected
	}
	defer own.Close()
	first, err := listener.Accept()
	if err != nil {
		return true
	}
	defer first.Close()
	return first.RemoteAddr().String() != own.LocalAddr().String()
}

type emptySource struct{}

func (emptySource) List(context.Context, string) ([]mirror.Entry, error)    { return nil, nil }
func (emptySource) Open(context.Context, string) (io.ReadCloser, error)     { return nil, fs.ErrNotExist }
func (emptySource) DefaultMode(context.Context, string) (fs.FileMode, bool) { return 0, false }
func (emptySource) Changed() ([]string, bool)                               { return nil, false }
