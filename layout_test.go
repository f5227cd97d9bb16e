package paddock_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/paddock/paddock"

// layers is the table in docs/architecture.md, from the top. A folder stands
// with its nearest listed parent, and any other is in the bottom layer.
var layers = [][]string{
	{"cmd", "examples", "packaging", "test"},
	{"config"},
	{"server", "acp", "web", "internal/queue"},
	{"."},
	{"internal/engine"},
	{"internal/tools/builtin", "internal/tools/search", "internal/tools/shell", "mcp"},
	{"tool", "sandbox"},
	{"internal/gate", "internal/executor"},
	{"internal/thread", "internal/storage/archive", "backend", "audit"},
	{}, // everything else
}

// heavy names the only folders that may import each heavy dependency.
var heavy = map[string][]string{
	"github.com/anthropics/":           {"llm/anthropic"},
	"github.com/openai/":               {"llm/openai"},
	"github.com/modelcontextprotocol/": {"mcp"},
	"github.com/minio/":                {"backend/s3"},
	"modernc.org/":                     {"internal/storage/sqlstore/liteengine"},
	"github.com/jackc/":                {"internal/storage/sqlstore/pgengine", "internal/storage/sqlstore/pgtest", "internal/storage/sqlstore/riverqueue"},
	"github.com/riverqueue/":           {"internal/storage/sqlstore/riverqueue"},
	"github.com/prometheus/":           {"server"},
	"charm.land/":                      {"cmd"},
	"go.opentelemetry.io/otel/sdk":     {"cmd"},
}

func within(dir string, parents []string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return dir == parent || strings.HasPrefix(dir, parent+"/") })
}

func layerOf(dir string) int {
	for ; ; dir = path.Dir(dir) {
		if at := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, dir) }); at >= 0 {
			return at
		}
		if !strings.Contains(dir, "/") {
			return len(layers) - 1
		}
	}
}

// eachSource visits the module's Go files that are not tests, for every platform.
func eachSource(t *testing.T, visit func(name string, file *ast.File)) {
	check(t, filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		switch name = filepath.ToSlash(name); {
		case err != nil:
			return err
		case entry.IsDir() && (name == "bench" || slices.Contains([]string{".git", "node_modules", "testdata"}, entry.Name())):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			visit(name, file)
			return err
		}
		return nil
	}))
}

func TestImportsPointDown(t *testing.T) {
	eachSource(t, func(name string, file *ast.File) {
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if rest, ours := strings.CutPrefix(imported, module); ours && layerOf(path.Clean("."+rest)) < layerOf(path.Dir(name)) {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
			for prefix, homes := range heavy {
				if strings.HasPrefix(imported, prefix) && !within(path.Dir(name), homes) {
					t.Errorf("%s imports %s, which belongs in %s", name, imported, homes)
				}
			}
		}
	})
}

// Opening a backend takes a backend.Session, and using one means holding a
// backend.FS, so code that names neither cannot reach a file past the gate.
func TestOnlyTheGateOpensABackend(t *testing.T) {
	storing := []string{"internal/gate", "internal/diskfs", "backend"}
	inGate := 0
	eachSource(t, func(name string, file *ast.File) {
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			renamed := imported == module+"/backend" && spec.Name != nil
			if (renamed || imported == module+"/internal/diskfs") && !within(path.Dir(name), storing) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
		ast.Inspect(file, func(node ast.Node) bool {
			selector, ok := node.(*ast.SelectorExpr)
			if !ok {
				return true
			}
			pkg, _ := selector.X.(*ast.Ident)
			opens := pkg != nil && pkg.Name == "backend" && (selector.Sel.Name == "Session" || selector.Sel.Name == "FS")
			switch {
			case !opens && selector.Sel.Name != "PutFile" && selector.Sel.Name != "DeleteFile":
			case within(path.Dir(name), []string{"internal/gate"}):
				inGate++
			case !within(path.Dir(name), append(storing, "internal/storage/storagetest")):
				t.Errorf("%s uses %s, which goes round the gate", name, selector.Sel.Name)
			}
			return true
		})
	})
	if inGate == 0 {
		t.Error("the gate itself was not seen to open a backend, so this test no longer sees anything")
	}
}
