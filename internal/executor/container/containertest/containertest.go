//go:build unix

// Package containertest gives tests podman, and images that need no registry.
package containertest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/testenv"
)

// settings let podman start a container on a machine that has the first version
// of control groups, and whose root may not raise its own limits.
const settings = `[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]

[engine]
runtime = "runc"
`

// A Podman is a container runtime and an image that it has been seen to run.
type Podman struct {
	// Runtime is a value for sandbox.runtime. It needs no environment variable.
	Runtime []string
	// Image is a value for sandbox.image.
	Image string
}

// Command returns the runtime's command with the given arguments.
func (p Podman) Command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, p.Runtime[0], slices.Concat(p.Runtime[1:], args)...)
}

var prepared sync.Map // of func() (Podman, error), by the list of programs

// New returns podman with an image that holds BusyBox and, in /usr/bin, the named
// programs of this machine with their libraries. The image sets PATH and
// IMAGE_VARIABLE. It is made once, and kept for later runs.
// New calls [testenv.Missing] if podman cannot run the image here.
func New(t testing.TB, programs ...string) Podman {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the test image is made of this machine's programs, which must be for Linux")
	}
	for _, name := range append([]string{"podman", "runc", "busybox"}, programs...) {
		testenv.Program(t, name)
	}
	once, _ := prepared.LoadOrStore(strings.Join(programs, " "), sync.OnceValues(func() (Podman, error) { return prepare(programs) }))
	p, err := once.(func() (Podman, error))()
	if err != nil {
		testenv.Missing(t, "podman cannot run a container here: "+err.Error())
	}
	return p
}

func prepare(programs []string) (p Podman, err error) {
	archive, err := rootArchive(programs)
	if err != nil {
		return p, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return p, err
	}
	conf := filepath.Join(cache, "paddock-containertest", "containers.conf")
	if err := os.MkdirAll(filepath.Dir(conf), 0o700); err != nil {
		return p, err
	}
	// The tests of other packages may be here at the same moment.
	lock, err := os.Open(filepath.Dir(conf))
	if err != nil {
		return p, err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return p, err
	}
	if old, _ := os.ReadFile(conf); string(old) != settings {
		if err := os.WriteFile(conf, []byte(settings), 0o600); err != nil {
			return p, err
		}
	}

	sum := sha256.Sum256(archive)
	p = Podman{[]string{"env", "CONTAINERS_CONF=" + conf, "podman"}, fmt.Sprintf("localhost/paddock-test:%x", sum[:8])}
	if p.run(nil, "image", "exists", p.Image) != nil {
		err := p.run(archive, "import", "--change", "ENV PATH=/usr/local/bin:/usr/bin:/bin", "--change", "ENV IMAGE_VARIABLE=set", "-", p.Image)
		if err != nil {
			return p, err
		}
	}
	return p, p.run(nil, "run", "--rm", "--network=none", p.Image, "sh", "-c", "true")
}

func (p Podman) run(input []byte, args ...string) error {
	cmd := p.Command(context.Background(), args...)
	cmd.Stdin = bytes.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("podman %s: %w: %s", args[0], err, bytes.TrimSpace(output))
	}
	return nil
}
