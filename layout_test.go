package paddock_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/paddock/paddock"

// layers lists the module's folders from the top down, as
// docs/explanation/architecture.md describes them. A package may import from
// its own layer and from those below it. A folder that is not listed is in the
// layer of its nearest listed parent.
var layers = [][]string{
	{"cmd", "examples", "packaging", "test"},
	{"config"},
	{"server", "acp", "web", "internal/review"},
	{"."},
	{"internal/engine"},
	{"internal/tools", "mcp"},
	{"tool", "sandbox"},
	{"internal/gate"},
	{"internal/executor", "internal/egress"},
	{"internal/thread", "internal/webhook", "backend", "audit"},
	{"llm/anthropic", "llm/bedrock", "llm/gemini", "llm/vertex", "llm/openai", "llm/script", "internal/provider", "store", "internal/storage"},
	{"policy", "llm", "workspace", "internal/tools/args", "internal/tools/call", "internal/agentfiles", "internal/diskfs", "internal/managed", "internal/mask", "internal/note", "internal/rules", "internal/secret", "internal/text", "internal/testenv"},
}

// importers maps an import path prefix to the only folders that may import it.
// It keeps the engine behind the public API, and each large dependency out of
// programs that do not use it.
var importers = map[string][]string{
	module + "/internal/engine": {".", "internal/engine"},

	"github.com/modelcontextprotocol/": {"mcp"},
	"github.com/aws/":                  {"llm/bedrock"},
	"golang.org/x/oauth2/google":       {"llm/vertex"},
	"github.com/minio/":                {"backend/s3"},
	"modernc.org/":                     {"internal/storage/sqlstore/liteengine"},
	"github.com/jackc/":                {"internal/storage/sqlstore/pgengine", "internal/storage/sqlstore/pgtest", "internal/storage/sqlstore/riverqueue"},
	"github.com/riverqueue/":           {"internal/storage/sqlstore/riverqueue"},
	"github.com/prometheus/":           {"server"},
	"github.com/coreos/go-oidc/":       {"cmd"},
	"github.com/ledongthuc/":           {"internal/text/extract"},
	"github.com/JohannesKaufmann/":     {"internal/text/extract"},
	"golang.org/x/net/html":            {"internal/text/extract", "internal/tools/web"},
	"charm.land/":                      {"cmd"},
	"go.opentelemetry.io/otel/sdk":     {"cmd"},

	// These would make the binary a quarter larger: once a program can execute a
	// template, the linker keeps every exported method. gRPC has such a template.
	"text/template":                                      {"packaging", "test"},
	"html/template":                                      {"packaging", "test"},
	"google.golang.org/grpc":                             nil,
	"go.opentelemetry.io/proto/otlp/collector":           nil,
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/": nil,
}

func within(dir string, parents []string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return dir == parent || strings.HasPrefix(dir, parent+"/") })
}

// layerOf returns the index in layers of a folder, or -1 if it has none.
func layerOf(dir string) int {
	for ; ; dir = path.Dir(dir) {
		if at := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, dir) }); at >= 0 {
			return at
		}
		if !strings.Contains(dir, "/") {
			return -1
		}
	}
}

func isNestedModule(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "go.mod"))
	return dir != "." && err == nil
}

// eachSource visits the module's Go files that are not tests, for every platform.
func eachSource(t *testing.T, visit func(name string, file *ast.File)) {
	check(t, filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		switch name = filepath.ToSlash(name); {
		case err != nil:
			return err
		case entry.IsDir() && (isNestedModule(name) || slices.Contains([]string{".git", "node_modules", "testdata"}, entry.Name())):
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
		layer := layerOf(path.Dir(name))
		if layer < 0 {
			t.Errorf("%s is in no layer: add its folder to layers", name)
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if rest, ours := strings.CutPrefix(imported, module); ours && layerOf(path.Clean("."+rest)) < layer {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
			for prefix, allowed := range importers {
				if strings.HasPrefix(imported, prefix) && !within(path.Dir(name), allowed) {
					t.Errorf("%s imports %s, which only %s may import", name, imported, allowed)
				}
			}
		}
	})
}

// The providers are called with net/http, because their SDKs take longer to
// compile than any other dependency. Only the test/vendors module may use them.
func TestModuleRequiresNoProviderSDK(t *testing.T) {
	goMod, err := os.ReadFile("go.mod")
	check(t, err)
	for _, sdk := range []string{"github.com/anthropics/", "github.com/openai/", "google.golang.org/genai", "github.com/aws/aws-sdk-go-v2/service/bedrock"} {
		if strings.Contains(string(goMod), sdk) {
			t.Errorf("go.mod requires a module under %s: move the code that imports it to test/vendors", sdk)
		}
	}
}

// Opening a backend takes a backend.Session, and using one means holding a
// backend.FS, so code that names neither cannot bypass the gate.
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
				t.Errorf("%s uses %s, which bypasses the gate", name, selector.Sel.Name)
			}
			return true
		})
	})
	if inGate == 0 {
		t.Error("found no code in the gate that opens a backend: update the names that this test looks for")
	}
}
