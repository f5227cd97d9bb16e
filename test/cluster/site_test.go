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
	"github.com/paddock/paddock/store"
)

// patience is far above what anything takes, so that a loaded machine passes.
const patience = 3 * time.Minute

var binary = flag.String("paddock", os.Getenv("PADDOCK_BIN"), "the `program` to test; by default it is built")

var build = sync.OnceValue(func() error {
	if *binary != "" {
		return nil
	}
	*binary = filepath.Join(buildDir, "paddock")
	if output, err := exec.Command("go", "build", "-o", *binary, "../../cmd/paddock").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

var buildDir string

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

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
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

// A site is a configuration and a database, which its instances share.
type site struct {
	testing.TB
	dir, data, database, key string
	env                      []string
	ledger                   *ledger
}

// newSite mounts a folder at /disk and a store at /shared, gates their reports,
// and offers the ledger's tools. An empty database means SQLite.
func newSite(t testing.TB, database string, settings object, scripts map[string][]object) *site {
	check(t, build())
	s := &site{TB: t, dir: t.TempDir(), database: database, key: rand.Text(), ledger: startLedger(t)}
	s.data = filepath.Join(s.dir, "data")
	check(t, os.Mkdir(s.path("disk"), 0o755))

	var script []object
	for phrase, steps := range scripts {
		script = append(script, object{"when": phrase, "steps": steps})
	}
	document := object{
		"model":        "script:script.json",
		"mounts":       object{"/disk": object{"disk": "disk"}, "/shared": object{"store": "shared"}},
		"permissions":  []object{{"operations": []string{"write"}, "paths": []string{"/*/reports/**"}, "mode": "interrupt"}},
		"mcp_servers":  object{"ledger": object{"url": s.ledger.url, "timeout": patience.String()}},
		"interrupt_on": object{"ledger_pay": true},
	}
	maps.Copy(document, settings)
	for name, value := range map[string]any{"paddock.yaml": document, "script.json": object{"scripts": script}} {
		data, err := json.MarshalIndent(value, "", " ")
		check(t, err)
		check(t, os.WriteFile(s.path(name), data, 0o600))
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the instances' warnings:\n%s", s.warnings())
		}
	})
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// read returns a file of the site, or "" if there is none.
func (s *site) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

func (s *site) warnings() string {
	var lines []string
	for line := range strings.Lines(s.read("log")) {
		if !strings.Contains(line, `"level":"INFO"`) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(len(lines)-40, 0):], "")
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(*binary, args...)
	cmd.Dir = s.dir
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir,
		"PADDOCK_DATA=" + s.data, "PADDOCK_DATABASE=" + s.database, "PADDOCK_API_KEY=" + s.key,
	}, s.env...)
	// In a group of its own, since the kernel may hang up on one that holds a frozen process.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

// paddock runs a command, which must exit with a status, and returns what it printed.
func (s *site) paddock(status int, args ...string) string {
	s.Helper()
	cmd := s.command(args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		s.Fatalf("paddock %s: %v, want status %d\n%s", strings.Join(args, " "), err, status, output)
	}
	return string(output)
}

// open looks at the database from the test's own process.
func (s *site) open() (*store.Store, *sqlstore.DB) {
	opened, err := config.OpenStore(s.Context(), s.database, s.data)
	check(s, err)
	s.Cleanup(func() { _ = opened.Close() })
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
	*site
	process *os.Process
	url     atomic.Value // a string, once it listens
	// exited ends with the process, and err then says how that went.
	exited context.Context
	err    error
}

// spawn starts an instance without waiting for it.
func (s *site) spawn(args ...string) *instance {
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(s, err)
	defer log.Close()
	cmd := s.command(append([]string{"serve", "--addr", "127.0.0.1:0", "--log-format", "json"}, args...)...)
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	check(s, err)
	check(s, cmd.Start())

	exited, exit := context.WithCancel(context.Background())
	in := &instance{site: s, process: cmd.Process, exited: exited}
	go func() {
		defer exit()
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if _, address, ok := strings.Cut(lines.Text(), " at http://"); ok {
				in.url.Store("http://" + address)
			}
		}
		in.err = cmd.Wait()
	}()
	s.Cleanup(in.kill)
	return in
}

// start starts instances together, and waits until all listen.
func (s *site) start(count int, args ...string) (instances []*instance) {
	s.Helper()
	for range count {
		instances = append(instances, s.spawn(args...))
	}
	for _, in := range instances {
		eventually(s, "an instance listens", func() bool { return in.url.Load() != nil || in.exited.Err() != nil })
		if in.exited.Err() != nil {
			s.Fatalf("an instance did not start: %v", in.err)
		}
	}
	return instances
}

func (in *instance) signal(signal syscall.Signal) { _ = in.process.Signal(signal) } // it may have exited

func (in *instance) kill() {
	in.signal(syscall.SIGKILL)
	<-in.exited.Done()
}

// stop shuts the instance down in good order.
func (in *instance) stop() {
	in.Helper()
	in.signal(syscall.SIGTERM)
	eventually(in, "an instance has stopped", func() bool { return in.exited.Err() != nil })
	check(in, in.err)
}
