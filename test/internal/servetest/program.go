package servetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

// ProgramVariable names the variable that gives the program to test. Without it, the program is built.
const ProgramVariable = "PADDOCK_BIN"

var buildDir string

// Main runs a package's tests, and removes the program afterwards. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "paddock-build-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if given := os.Getenv(ProgramVariable); filepath.IsAbs(given) {
		return given, nil
	} else if given != "" {
		return "", fmt.Errorf("%s must be an absolute path, not %q", ProgramVariable, given)
	}
	built := filepath.Join(buildDir, "paddock")
	output, err := exec.Command("go", "build", testenv.NoManagedFile, "-o", built, "github.com/paddock/paddock/cmd/paddock").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return built, nil
})

// Program returns the path of the paddock command.
func Program(t testing.TB) string {
	t.Helper()
	testenv.SkipIfShort(t, "builds and runs the paddock command")
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}
