package project

import (
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

func inspect(t *testing.T, files map[string]string) *Project {
	t.Helper()
	tree, dir := fstest.MapFS{}, t.TempDir()
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	found, err := Inspect(dir)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestTestCommands(t *testing.T) {
	const tested = "\ufeff{\"scripts\": {\"test\": \"vitest\"}}\r\n"
	for _, c := range []struct {
		files map[string]string
		want  []string
	}{
		{map[string]string{"go.mod": "", "package.json": tested}, []string{"go test ./...", "npm test"}},
		{map[string]string{"package.json": tested, "pnpm-lock.yaml": ""}, []string{"pnpm test"}},
		{map[string]string{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\""}}`}, nil},
		{map[string]string{"package.json": "{", "Makefile": "all:\r\ntest: all\r\n"}, []string{"make test"}},
		{map[string]string{"pyproject.toml": "[tool.pytest]", ".venv/bin/python": ""}, []string{".venv/bin/python -m pytest"}},
		{map[string]string{"setup.py": "", "tests/__init__.py": ""}, []string{"python3 -m unittest"}},
		{map[string]string{"Cargo.toml": ""}, []string{"cargo test --offline"}},
		{map[string]string{"go.mod": "", "tool/go.mod": "", "web/package.json": tested}, []string{"go test ./...", "cd web && npm test"}},
		{map[string]string{"docs/requirements.txt": "", "tests/go.mod": "", "a;b/go.mod": "", "old/go.mod": "", ".gitignore": "old/"}, nil},
		{nil, nil},
	} {
		if got := inspect(t, c.files).Tests; !slices.Equal(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.files, got, c.want)
		}
	}
}

func TestSubprojectsHaveTheirOwnOutput(t *testing.T) {
	found := inspect(t, map[string]string{"api/Cargo.toml": "", "worker/Cargo.toml": ""})
	if !slices.Equal(found.Scratch, []string{"api/target/**", "worker/target/**"}) || !slices.Equal(found.Languages, []string{"Rust"}) {
		t.Errorf("got %+v", found)
	}
}

func TestSecrets(t *testing.T) {
	found := inspect(t, map[string]string{
		".env": "", ".env.example": "", "deploy/id_rsa": "", "deploy/id_rsa.pub": "", "tests/.env": "", "tests/tls.key": "",
		"node_modules/a/test.pem": "", ".venv/lib/site-packages/certifi/cacert.pem": "",
	})
	if got, want := [][]string{found.Secrets, found.Fixtures}, [][]string{{"deploy/id_rsa"}, {"tests/tls.key"}}; !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIgnoredFoldersAreScratch(t *testing.T) {
	found := inspect(t, map[string]string{".gitignore": "\ufeff/dist\r\nout/\r\ntmp\r\n!tmp\r\nweb/build\r\ncoverage/**\r\n"})
	if want := []string{"coverage/**", "dist/**", "out/**"}; !slices.Equal(found.Scratch, want) {
		t.Errorf("got %q, want %q", found.Scratch, want)
	}
	for _, text := range []string{"build/*\n!build/Dockerfile\n", "*\n!*/\n!*.go\n"} {
		if got := inspect(t, map[string]string{".gitignore": text}).Scratch; len(got) > 0 {
			t.Errorf("%q may leave source in these folders, but got %q", text, got)
		}
	}
}

func TestAWorkspacesPackagesHaveTheirOwnOutput(t *testing.T) {
	found := inspect(t, map[string]string{
		".gitignore": "dist\n", "packages/a/package.json": "{}", "packages/b/package.json": "{}", "packages/b/.gitignore": "/out\n",
		"node_modules/dep/package.json": "{}", "packages/a/tests/app/package.json": "{}",
	})
	if want := []string{"dist/**", "packages/a/dist/**", "packages/b/dist/**", "packages/b/out/**"}; !slices.Equal(found.Scratch, want) {
		t.Errorf("got %q, want %q", found.Scratch, want)
	}
}
