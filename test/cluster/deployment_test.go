//go:build linux

package cluster

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/test/internal/servetest"
)

func TestMain(m *testing.M) { servetest.Main(m) }

type object = map[string]any

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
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
	servetest.Program(t)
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
		"mcp_servers":  object{"ledger": object{"url": d.ledger.url, "timeout": servetest.Timeout.String()}},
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
			t.Logf("the instances' warnings:\n%s", servetest.Warnings(d.path("log")))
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

func (d *deployment) command(args ...string) *exec.Cmd {
	env := []string{"PADDOCK_DATA=" + d.data, "PADDOCK_DATABASE=" + d.database, "PADDOCK_API_KEY=" + d.key}
	return servetest.Command(d, d.dir, append(env, d.env...), args...)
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

// An instance is one of a deployment's servers.
type instance struct {
	*deployment
	*servetest.Server
}

// spawn starts an instance without waiting for it.
func (d *deployment) spawn(args ...string) *instance {
	return &instance{d, servetest.Spawn(d, d.command(append([]string{"serve"}, args...)...), d.path("log"), d.key)}
}

// start starts instances together, and waits until all listen.
func (d *deployment) start(count int, args ...string) (instances []*instance) {
	d.Helper()
	for range count {
		instances = append(instances, d.spawn(args...))
	}
	for _, in := range instances {
		in.AwaitListening()
	}
	return instances
}
