//go:build unix

package container_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/container"
	"github.com/paddock/paddock/internal/executor/container/containertest"
	"github.com/paddock/paddock/internal/executor/executortest"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/testenv"
)

func TestConformance(t *testing.T) {
	e, _ := newExecutor(t, plan.NewHost(nil), "bash", "perl")
	executortest.Run(t, e)
}

// The conformance suite's sh is BusyBox's. Debian's images have dash, and Fedora's have bash.
func TestOtherShellsEndDetachedProcesses(t *testing.T) {
	for _, shell := range []string{"dash", "bash"} {
		t.Run(shell, func(t *testing.T) {
			sh := filepath.Join(t.TempDir(), "sh")
			must(t, os.Symlink(testenv.Program(t, shell), sh))
			e, _ := newExecutor(t, plan.NewHost(nil), sh)
			f := newFixture(t, e, t.TempDir())
			const sleepers = "grep -lx sleep /proc/[0-9]*/comm 2> /dev/null | wc -l"
			const detach = "(setsid sleep 600 &); until [ $(" + sleepers + ") = %d ]; do :; done; "
			stdin, input := io.Pipe()
			output, stdout := io.Pipe()
			wait, err := f.start(fmt.Sprintf(detach, 1)+"echo; read -r line", executor.Command{Stdin: stdin, Stdout: stdout, Background: true})
			must(t, err)
			_, err = output.Read(make([]byte, 1))
			must(t, err)
			f.want(fmt.Sprintf(detach, 2), "")
			f.want(sleepers, "1")
			input.Close()
			_, err = wait()
			must(t, err)
			f.want(sleepers, "0")
		})
	}
}

func TestTheEnvironmentIsTheImagesAndTheCommands(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://user:password@proxy.invalid")
	e, _ := newExecutor(t, plan.NewHost(nil))
	f := newFixture(t, e, t.TempDir())
	f.env = []string{"ODD=it's $(a)\n\"b\""}
	f.want(`echo "$PATH $IMAGE_VARIABLE $ODD"; env | grep -i proxy; grep -l password /proc/[0-9]*/environ 2> /dev/null`, "/usr/local/bin:/usr/bin:/bin set it's $(a)\n\"b\"")
	f.want(`grep -E 'CapBnd|NoNewPrivs' /proc/self/status | cut -f 2; ls /sys/class/net; id -un; id -u`, fmt.Sprint("0000000000000000\n1\nlo\nagent\n", os.Geteuid()))
	f.want(`true 2> /dev/null > /proc/1/fd/0 || echo refused`, "refused")
}

func TestStreamsAndStarting(t *testing.T) {
	e, _ := newExecutor(t, plan.NewHost(nil))
	f := newFixture(t, e, t.TempDir())
	// Keys that detach a terminal are input like any other.
	var output strings.Builder
	wait, err := f.start("cat", executor.Command{Stdin: io.MultiReader(strings.NewReader("\x10"), strings.NewReader("\x11"), strings.NewReader("more")), Stdout: &output})
	must(t, err)
	if _, err := wait(); err != nil || output.String() != "\x10\x11more" {
		t.Errorf("got %q, %v", &output, err)
	}
	unread, closed := io.Pipe()
	unread.Close()
	wait, err = f.start("yes", executor.Command{Stdout: closed})
	must(t, err)
	if code, err := wait(); code != 141 || err != nil {
		t.Errorf("a broken pipe gave exit code %d, %v", code, err)
	}
	_, err = f.start("true", executor.Command{Dir: "/absent"})
	wantError(t, err, executor.ErrNotStarted.Error(), "/absent")
}

func TestNoWriteIsLostSilently(t *testing.T) {
	e, _ := newExecutor(t, plan.NewHost(nil))
	f := newFixture(t, e, t.TempDir())
	for _, name := range []string{"/notes/a", "/usr/b", "/top"} {
		must(t, os.MkdirAll(filepath.Dir(f.root.Host(name)), 0o755))
		must(t, os.WriteFile(f.root.Host(name), []byte(name), 0o644))
	}
	f.want(`for dir in / /run /var/tmp /usr /etc /run/paddock; do touch $dir/new 2> /dev/null && echo $dir; done; cd /run/workspace; cat /notes/a usr/b top`, "/notes/a/usr/b/top")
	if covered := strings.Join(f.Layout().Covered, " "); covered != "/top /usr" || f.changed != "" {
		t.Errorf("%q is covered, and %q changed", covered, f.changed)
	}
	f.want(`echo 1 > /tmp/t; echo 2 > /notes/a; cd /run/workspace; mkdir made; echo 3 > made/m; echo 4 > ws/w`, "")
	for _, name := range []string{"/tmp/t", "/notes/a", "/made/m", "/ws/w"} {
		if !strings.Contains(f.changed, name) {
			t.Errorf("%s is not among the changes: %s", name, f.changed)
		}
	}
	f.want(`cat /tmp/t /notes/a /made/m /ws/w; cd /run/workspace; mv notes old; mkdir notes; echo 5 > notes/a; rm -r old`, "1\n2\n3\n4")
	f.want(`cat /notes/a`, "5")
}

func TestOddPaths(t *testing.T) {
	dir := filepath.Join(plan.Resolve(t.TempDir()), `a b,ro=c:d"e'f`)
	tools, link := filepath.Join(dir, "tools"), filepath.Join(dir, "link")
	must(t, os.MkdirAll(filepath.Join(tools, "hidden"), 0o755))
	must(t, os.WriteFile(filepath.Join(tools, "tool"), []byte("exposed"), 0o644))
	must(t, os.Symlink("tools", link))
	host := plan.NewHost([]string{filepath.Join(tools, "hidden")})
	must(t, host.Expose(link))
	e, _ := newExecutor(t, host)

	f := newFixture(t, e, dir)
	f.want(`pwd; echo > a; ls /ws ../link ../tools | xargs; cat ../link/tool; ! test -e /usr/lib/os-release || echo "the host's system"`, f.project.Dir+"\n../link: tool ../tools: tool /ws: a\nexposed")
	_, err := newFixture(t, e, filepath.Join(dir, "line\nbreak")).run("true")
	wantError(t, err, "control character", "rename")
}

func TestLimits(t *testing.T) {
	e, _ := newExecutor(t, plan.NewHost(nil))
	if gaps := strings.Join(e.Describe().Gaps, " "); strings.Contains(gaps, "not enforced") {
		testenv.Missing(t, gaps)
	}
	f := newFixture(t, e, t.TempDir())
	_, err := f.run("for i in $(seq 100); do sleep 600 & done; wait")
	wantError(t, err, "limit of 32 processes")
	_, err = f.run("dd if=/dev/zero of=/dev/null bs=200M count=1; sleep 600")
	wantError(t, err, "limit of 64 MiB of memory")
	f.want("echo works", "works")
}

func TestStartUpErrors(t *testing.T) {
	testenv.SkipIfShort(t, "it runs podman")
	podman := containertest.New(t)
	_, err := container.New(t.Context(), plan.NewHost(nil), "localhost/absent:1", podman.Runtime)
	wantError(t, err, "does not have the image", "podman pull localhost/absent:1`")
	_, err = container.New(t.Context(), plan.NewHost(nil), podman.Image, []string{"absent-runtime"})
	wantError(t, err, "absent-runtime is not on PATH", "sandbox.runtime")
	_, err = container.New(t.Context(), plan.NewHost(nil), podman.Image, []string{"echo"})
	wantError(t, err, "neither podman's nor Docker's", "sandbox.runtime")
}

func TestTheContainerGoesWithItsOwner(t *testing.T) {
	const variable = "PADDOCK_TEST_CONTAINER_OWNER"
	e, podman := newExecutor(t, plan.NewHost(nil))
	if dir := os.Getenv(variable); dir != "" {
		wait, err := newFixture(t, e, dir).start("echo started; sleep 600", executor.Command{Stdout: os.Stdout})
		must(t, err)
		_, _ = wait()
		return
	}

	dir := t.TempDir()
	exists := func() bool { return podman.Command(t.Context(), "container", "exists", containerOf(dir)).Run() == nil }
	owner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), variable+"="+dir)
	output, err := owner.StdoutPipe()
	must(t, err)
	must(t, owner.Start())
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "started\n" || !exists() {
		t.Fatalf("the owner has no container: %q, %v", line, err)
	}
	must(t, owner.Process.Kill())
	_ = owner.Wait()
	for exists() {
		time.Sleep(100 * time.Millisecond)
	}

	// A container that did outlive its owner is replaced.
	dir = t.TempDir()
	must(t, podman.Command(t.Context(), "create", "--name", containerOf(dir), podman.Image, "true").Run())
	f := newFixture(t, e, dir)
	f.want("true", "")
	must(t, f.Close())
	if exists() {
		t.Error("the container outlived its session")
	}
}

// BenchmarkLaterCommand compares a session's later commands, with their sync and
// their changes, to a bare `podman exec` in the same container.
func BenchmarkLaterCommand(b *testing.B) {
	e, podman := newExecutor(b, plan.NewHost(nil))
	dir := b.TempDir()
	f := newFixture(b, e, dir)
	f.want("true", "")
	id := containerOf(dir)
	var ours, bare time.Duration
	for b.Loop() {
		start := time.Now()
		f.want("true", "")
		between := time.Now()
		must(b, podman.Command(b.Context(), "exec", id, "sh", "-c", "true").Run())
		ours, bare = ours+between.Sub(start), bare+time.Since(between)
	}
	b.ReportMetric(ours.Seconds()*1000/float64(b.N), "ms/command")
	b.ReportMetric(bare.Seconds()*1000/float64(b.N), "ms/exec")
	b.ReportMetric(float64(ours)/float64(bare), "ratio")
}

func TestAnImageWithoutGitIsNoticed(t *testing.T) {
	if e, _ := newExecutor(t, plan.NewHost(nil)); !e.Describe().ImageLacksGit {
		t.Error("the description says that the image has git")
	}
}
