package docs

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

// A Go block is either a test, or the body of a function that returns an error.
// The blocks are appended to testdata/snippets/manual_test.go through an overlay,
// so they can use its imports and the helpers in that package.
func TestGoRuns(t *testing.T) {
	testenv.SkipIfShort(t, "compiles the manual's Go snippets")
	manual, err := filepath.Abs("testdata/snippets/manual_test.go")
	check(t, err)
	read(t, "testdata/snippets/given_test.go") // so that go test's cache notices when it changes
	source := read(t, manual)
	found := blocks(t, "go")
	for n, b := range found {
		source += fmt.Sprintf("\n//line %s\n", b.place)
		if strings.HasPrefix(b.text, "func Test") {
			source += "\n" + b.text
			continue
		}
		source += fmt.Sprintf("func Test%d(t *testing.T) { run(t, func(ctx context.Context, model llm.Model, dataDir, projectDir string) error {\n%s}) }\n", n, b.text)
	}

	dir := t.TempDir()
	write(t, filepath.Join(dir, "manual.go"), source)
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{manual: filepath.Join(dir, "manual.go")}})
	check(t, err)
	write(t, filepath.Join(dir, "overlay.json"), string(overlay))
	output, err := exec.CommandContext(t.Context(), "go", "test", "-v", "-vet=off", "-overlay", filepath.Join(dir, "overlay.json"), "./testdata/snippets").CombinedOutput()
	if passed := strings.Count(string(output), "\n--- PASS"); err != nil || passed != len(found) {
		t.Errorf("%d of %d blocks passed: %v\n%s", passed, len(found), err, output)
	}
}
