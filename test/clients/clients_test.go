// Package clients_test runs LangGraph's own clients against the paddock binary.
// README.md says how to install them.
package clients_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/testenv"

	// These imports invalidate the cached test result when the packages change.
	_ "github.com/paddock/paddock/config"
	_ "github.com/paddock/paddock/server"
	"github.com/paddock/paddock/test/internal/servetest"
)

func TestMain(m *testing.M) { servetest.Main(m) }

func TestClients(t *testing.T) {
	testenv.SkipIfShort(t, "builds the binary, and starts Node and Python")
	if runtime.GOOS == "windows" {
		t.Skip("the suites stop the server with Unix signals")
	}
	node := testenv.Program(t, "node")
	if _, err := os.Stat("node_modules"); err != nil {
		testenv.Missing(t, "run `npm ci` in test/clients")
	}
	if _, err := os.Stat(".venv"); err != nil {
		testenv.Missing(t, "run `python3 -m venv .venv && .venv/bin/pip install -r requirements.txt` in test/clients")
	}
	dependOn(t, "js", "python", "testdata", "package-lock.json", "requirements.txt", "../../cmd/paddock")
	paddock := servetest.Program(t)

	suites := map[string][]string{"python": {".venv/bin/python", "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "python"}}
	files, err := filepath.Glob("js/*.test.js")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no JavaScript suite: %v", err)
	}
	for _, file := range files {
		suites[filepath.Base(file)] = []string{node, "--test-reporter=spec", "--test-force-exit", file}
	}
	for name, command := range suites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
			// Nothing else is inherited, so no client finds a key, a proxy or a tracing setting.
			cmd.Env = []string{"PADDOCK_BIN=" + paddock, "PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(), "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"}
			cmd.WaitDelay = time.Second
			output, err := cmd.CombinedOutput()
			t.Logf("%s", output)
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

// dependOn walks files that only child processes read, so that go test's cache tracks them.
func dependOn(t *testing.T, roots ...string) {
	t.Helper()
	for _, root := range roots {
		if err := filepath.WalkDir(root, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			t.Fatal(err)
		}
	}
}
