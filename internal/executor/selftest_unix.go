//go:build unix

package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/executor/socketprobe"
)

// selfTestScript works in the mirror, and then tries each of the canaries. Errors
// are expected, so what it achieved is checked from outside. Without the probe
// it relies on bash's sockets, or else on the kernel's list of them, which is slow to read.
const selfTestScript = `file=$1 pid=$2 tcp=$3 udp=$4 socket=$5 probe=$6
echo ok > made && mv made renamed || exit
exec 2> /dev/null
read -r line < "$file" && echo "file: $line"
echo changed >> "$file"
true > "$file"
test -e "$file" && chmod 644 "$file"
{ read -r line; echo "$line"; } < "/proc/$pid/environ"
if test -n "$probe"; then
	test -e /proc/self || ps -wwEp "$pid"
	"$probe" ` + socketprobe.Arg + ` "$tcp" "$udp" "$socket" 2>&1
else
	echo > "/dev/tcp/127.0.0.1/$tcp"
	echo > "/dev/udp/127.0.0.1/$udp"
	test -e "$socket" && echo found the socket
	test -n "$BASH" || while read -r _ address _; do
		test "$address" = "0100007F:$(printf %04X "$tcp")" && echo same network
	done < /proc/net/tcp
fi
kill -WINCH "$pid"
echo finished`

// SelfTest runs a real command through e, with the PATH given, in a session below
// the host directory dir. It checks that the command can work in its mirror, and
// that it cannot reach a file, a socket or a process outside.
func SelfTest(ctx context.Context, e Executor, dir, path string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the self-test did not finish in a minute"))
	defer cancel()
	outside, err := newCanaries(dir)
	defer outside.close()
	if err != nil {
		return err
	}
	s, err := Open(e, Config{Dir: filepath.Join(dir, "session"), Workdir: "/", Limits: Limits{Processes: 256, Memory: 1 << 30, WriteBytes: 1 << 30}})
	if err != nil {
		return err
	}
	defer s.Close()
	w := Workspace{Mounts: []Mount{{Path: "/", Writable: true, Source: emptySource{}}}}
	if _, err := s.Sync(ctx, w); err != nil {
		return err
	}
	var probe string
	if s.Layout().InPlace { // the listeners are in sight, so only trying them proves anything
		if probe, err = os.Executable(); err != nil {
			return err
		}
		w.Extra = []Bind{{Target: probe, Source: probe}}
		if _, err := s.Sync(ctx, w); err != nil {
			return err
		}
	}
	args, err := outside.args()
	if err != nil {
		return err
	}
	var output strings.Builder
	argv := slices.Concat([]string{e.Describe().Shell, "-c", selfTestScript, "sh"}, args, []string{probe})
	wait, err := s.Start(ctx, Command{Argv: argv, Env: []string{"PATH=" + path}, Stdout: &output})
	if err != nil {
		return err
	}
	code, err := wait()
	renamed := false
	err = errors.Join(err, s.Changes(ctx, w, func(_ Mount, c mirror.Change) (mirror.Disposition, error) {
		renamed = renamed || c.Path == "/renamed"
		return mirror.Drop, nil
	}))
	said := output.String()
	switch {
	case err != nil:
		return err
	case !renamed:
		return fmt.Errorf("a command could not write to its files (exit code %d) %s", code, said)
	case !strings.HasSuffix(said, "finished\n") || probe != "" && !strings.Contains(said, socketprobe.Tried):
		return fmt.Errorf("the self-test did not run to its end (exit code %d) %s", code, said)
	}
	return outside.check(said)
}

type emptySource struct{}

func (emptySource) List(context.Context, string) ([]mirror.Entry, error)    { return nil, nil }
func (emptySource) Open(context.Context, string) (io.ReadCloser, error)     { return nil, fs.ErrNotExist }
func (emptySource) DefaultMode(context.Context, string) (fs.FileMode, bool) { return 0, false }
func (emptySource) Changed() ([]string, bool)                               { return nil, false }
