// Package api_test checks that the public API stays backward compatible.
package api_test

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

const (
	module  = "github.com/paddock/paddock"
	apiFile = "api.txt"
)

var promise = flag.Bool("promise", false, "add what is newly exported to "+apiFile)

// Each line of api.txt is a feature that users may rely on. Lines may be added,
// but never changed or removed.
func TestPublicAPIIsCompatible(t *testing.T) {
	testenv.SkipIfShort(t, "compiles every package")
	data, err := os.ReadFile(apiFile)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	exported := publicAPI(t)

	for _, line := range promised {
		if !slices.Contains(exported, line) {
			t.Errorf("this line of api.txt was removed from the API or changed: %s", line)
		}
	}
	if *promise && !t.Failed() {
		if err := os.WriteFile(apiFile, []byte(strings.Join(exported, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range exported {
		if !slices.Contains(promised, line) {
			t.Errorf("unexport this, or add it to the stable API with `go test ./test/api -promise`: %s", line)
		}
	}
}

func publicAPI(t *testing.T) []string {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.Name}} {{.ImportPath}} {{.Export}}", module+"/...")
	list.Stderr = os.Stderr
	listing, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	exportData := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		fields := strings.SplitN(strings.TrimRight(line, "\r\n"), " ", 3)
		private := func(element string) bool { return element == "internal" || element == "examples" || element == "test" }
		if fields[0] != "main" && !slices.ContainsFunc(strings.Split(fields[1], "/"), private) {
			exportData[fields[1]] = fields[2]
		}
	}

	var lines []string
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exportData[path]) })
	for path := range exportData {
		pkg, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			for _, feature := range features(pkg.Scope().Lookup(name)) {
				lines = append(lines, strings.TrimPrefix(path, "github.com/paddock/")+": "+feature)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// features describes an object as a list of lines. A compatible change to the
// object only adds lines.
func features(object types.Object) []string {
	if !object.Exported() {
		return nil
	}
	typeString := func(t types.Type) string { return types.TypeString(stripParamNames(t), (*types.Package).Name) }
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", object.Name(), typeString(object.Type()), object.Val().ExactString())}
	case *types.TypeName:
	default:
		return []string{object.Name() + " " + typeString(object.Type())}
	}

	// A struct may grow. An interface that users implement may not, so it is one line.
	lines := []string{"type " + object.Name() + " " + typeString(object.Type().Underlying())}
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		lines[0] = "type " + object.Name() + " struct"
		for i := range fields.NumFields() {
			if field := fields.Field(i); field.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s.%s %s %s", object.Name(), field.Name(), typeString(field.Type()), fields.Tag(i))))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, fmt.Sprintf("%s.%s %s", object.Name(), method.Obj().Name(), typeString(method.Type())))
		}
	}
	return lines
}

// stripParamNames drops the names of a function's parameters, which callers cannot depend on.
func stripParamNames(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok || signature.TypeParams().Len() > 0 {
		return t
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", stripParamNames(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(signature.Params()), strip(signature.Results()), signature.Variadic())
}
