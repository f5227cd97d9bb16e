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
)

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
	paddock := binary(t)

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

// binary returns PADDOCK_BIN, or else builds the command.
func binary(t *testing.T) string {
	t.Helper()
	if given := os.Getenv("PADDOCK_BIN"); given != "" {
		if !filepath.IsAbs(given) {
			t.Fatalf("PADDOCK_BIN must be an absolute path, not %q", given)
		}
		return given
	}
	built := filepath.Join(t.TempDir(), "paddock")
	if output, err := exec.CommandContext(t.Context(), "go", "build", testenv.NoManagedFile, "-o", built, "../../cmd/paddock").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return built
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
