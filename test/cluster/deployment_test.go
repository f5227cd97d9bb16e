//go:build linux

package cluster

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/store"
)

// waitTimeout is far longer than any step takes, so that tests pass on a busy machine.
const waitTimeout = 3 * time.Minute

var binary = flag.String("paddock", os.Getenv("PADDOCK_BIN"), "the `program` to test; by default it is built")

var build = sync.OnceValue(func() error {
	if *binary != "" {
		return nil
	}
	*binary = filepath.Join(buildDir, "paddock")
	if output, err := exec.Command("go", "build", testenv.NoManagedFile, "-o", *binary, "../../cmd/paddock").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

var buildDir string

// mustBuild makes sure that there is a binary to test.
func mustBuild(t testing.TB) {
	t.Helper()
	testenv.SkipIfShort(t, "builds and runs the paddock command")
	check(t, build())
}

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "paddock-build-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

type object = map[string]any

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !cond(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// call is a script's step that calls a tool.
func call(tool string, args object) object {
	return object{"calls": []object{{"name": tool, "args": args}}}
}

func write(path, content string) object {
	return call("write_file", object{"file_path": path, "content": content})
}

func say(text string) object { return object{"text": text} }

// A deployment is a configuration and a database, which its instances share.
type deployment struct {
	testing.TB
	dir, data, database, key string
	env                      []string
	ledger                   *ledger
}

// newDeployment mounts a folder at /disk and a store at /shared, requires
// approval for writes to their reports folders, and offers the ledger's tools.
// An empty database means SQLite.
func newDeployment(t testing.TB, database string, settings object, scripts map[string][]object) *deployment {
	mustBuild(t)
	d := &deployment{TB: t, dir: t.TempDir(), database: database, key: rand.Text(), ledger: startLedger(t)}
	d.data = filepath.Join(d.dir, "data")
	check(t, os.Mkdir(d.path("disk"), 0o755))

	var script []object
	for phrase, steps := range scripts {
		script = append(script, object{"when": phrase, "steps": steps})
	}
	document := object{
		"model":        "script:script.json",
		"mounts":       object{"/disk": object{"disk": "disk"}, "/shared": object{"store": "shared"}},
		"permissions":  []object{{"operations": []string{"write"}, "paths": []string{"/*/reports/**"}, "mode": "interrupt"}},
		"mcp_servers":  object{"ledger": object{"url": d.ledger.url, "timeout": waitTimeout.String()}},
		"interrupt_on": object{"ledger_pay": true},
	}
	maps.Copy(document, settings)
	for name, value := range map[string]any{"paddock.yaml": document, "script.json": object{"scripts": script}} {
		data, err := json.MarshalIndent(value, "", " ")
		check(t, err)
		check(t, os.WriteFile(d.path(name), data, 0o600))
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the instances' warnings:\n%s", d.warnings())
		}
	})
	return d
}

func (d *deployment) path(name string) string { return filepath.Join(d.dir, name) }

// read returns a file of the deployment, or "" if there is none.
func (d *deployment) read(name string) string {
	data, _ := os.ReadFile(d.path(name))
	return string(data)
}

func (d *deployment) warnings() string {
	var lines []string
	for line := range strings.Lines(d.read("log")) {
		if !strings.Contains(line, `"level":"INFO"`) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(len(lines)-40, 0):], "")
}

func (d *deployment) command(args ...string) *exec.Cmd {
	cmd := exec.Command(*binary, args...)
	cmd.Dir = d.dir
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + d.dir,
		"PADDOCK_DATA=" + d.data, "PADDOCK_DATABASE=" + d.database, "PADDOCK_API_KEY=" + d.key,
	}, d.env...)
	// Use a separate process group, since the kernel may send SIGHUP to a group that
	// contains a stopped process.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

// paddock runs a command, which must exit with a status, and returns what it printed.
func (d *deployment) paddock(status int, args ...string) string {
	d.Helper()
	cmd := d.command(args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		d.Fatalf("paddock %s: %v, want status %d\n%s", strings.Join(args, " "), err, status, output)
	}
	return string(output)
}

// open opens the database in the test's own process.
func (d *deployment) open() (*store.Store, *sqlstore.DB) {
	opened, err := config.OpenStore(d.Context(), d.database, d.data)
	check(d, err)
	d.Cleanup(func() { _ = opened.Close() })
	return opened, sqlstore.From(handle.DB(opened))
}

func query[T any](t testing.TB, db *sqlstore.DB, sql string, args ...any) T {
	t.Helper()
	value, err := sqlstore.One(t.Context(), db, sqlstore.Column[T], sql, args...)
	check(t, err)
	return value
}

// records returns a thread's audit records, intents too.
func records(t testing.TB, opened *store.Store, thread string) (all []audit.Record) {
	t.Helper()
	for record, err := range audit.Read(t.Context(), opened, audit.Query{Thread: thread, Intents: true}) {
		check(t, err)
		all = append(all, record)
	}
	return all
}

// An instance is one process of paddock serve.
type instance struct {
	*deployment
	process *os.Process
	url     atomic.Value // a string, once it listens
	// exited is done once the process has exited, and err then holds the result.
	exited context.Context
	err    error
}

// spawn starts an instance without waiting for it.
func (d *deployment) spawn(args ...string) *instance {
	log, err := os.OpenFile(d.path("log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(d, err)
	defer log.Close()
	cmd := d.command(append([]string{"serve", "--addr", "127.0.0.1:0", "--log-format", "json"}, args...)...)
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	check(d, err)
	check(d, cmd.Start())

	exited, exit := context.WithCancel(context.Background())
	in := &instance{deployment: d, process: cmd.Process, exited: exited}
	go func() {
		defer exit()
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if _, address, ok := strings.Cut(lines.Text(), " at http://"); ok {
				in.url.Store("http://" + address)
			}
		}
		in.err = cmd.Wait()
	}()
	d.Cleanup(in.kill)
	return in
}

// start starts instances together, and waits until all listen.
func (d *deployment) start(count int, args ...string) (instances []*instance) {
	d.Helper()
	for range count {
		instances = append(instances, d.spawn(args...))
	}
	for _, in := range instances {
		eventually(d, "an instance listens", func() bool { return in.url.Load() != nil || in.exited.Err() != nil })
		if in.exited.Err() != nil {
			d.Fatalf("an instance did not start: %v", in.err)
		}
	}
	return instances
}

func (in *instance) signal(signal syscall.Signal) { _ = in.process.Signal(signal) } // it may have exited

func (in *instance) kill() {
	in.signal(syscall.SIGKILL)
	<-in.exited.Done()
}

// stop shuts the instance down gracefully.
func (in *instance) stop() {
	in.Helper()
	in.signal(syscall.SIGTERM)
	eventually(in, "an instance has stopped", func() bool { return in.exited.Err() != nil })
	check(in, in.err)
}
