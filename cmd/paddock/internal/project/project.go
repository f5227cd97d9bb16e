// Package project inspects a folder of source code and writes its first
// configuration, for "paddock init".
package project

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text/gitignore"
	"github.com/paddock/paddock/internal/text/textfile"
)

// A Project is what [Inspect] found in a folder. Paths are relative to it, with slashes.
type Project struct {
	Languages []string
	// Tests holds the commands that run the tests, and Scratch the patterns of what they write.
	Tests, Scratch []string
	// Secrets are the files that look like credentials and that the default rules do not cover.
	Secrets []string
	// Fixtures look like credentials but belong to tests, which need to read them.
	Fixtures []string
	// Others holds the files of other agents, and Paddock's own memory and skills. It is set by [Project.Adopt].
	Others Others

	// Repository and what follows are set by [Project.Mount].
	Repository Repository
	// OtherSecrets are the secrets outside the package, relative to the repository's top. A folder ends in a slash.
	OtherSecrets []string
	// otherScratch holds the patterns of build output in the whole repository, relative to its top.
	otherScratch []string

	packages []string // the folders below the top that have a package.json
}

// Inspect reads a project's files. It runs nothing.
func Inspect(dir string) (*Project, error) {
	f := folder{FS: os.DirFS(dir)}
	p := new(Project)
	subprojects := f.subprojects()
	for _, kind := range kinds {
		if p.add(kind, f, "") {
			continue
		}
		for _, name := range subprojects {
			p.add(kind, folder{os.DirFS(filepath.Join(dir, name))}, name)
		}
	}
	p.Languages = slices.Compact(p.Languages)
	if p.Tests == nil && strings.Contains("\n"+f.text("Makefile"), "\ntest:") {
		p.Tests = []string{"make test"}
	}
	err := fs.WalkDir(f, ".", func(name string, entry fs.DirEntry, err error) error { return p.visit(f, name, entry, err) })
	for _, pkg := range append(p.packages, ".") {
		p.addIgnoredOutput(f, pkg)
	}
	p.Scratch = slices.Compact(slices.Sorted(slices.Values(p.Scratch)))
	return p, err
}

// addIgnoredOutput adds a package's usual output folders. Folders of these names
// hold source in some projects, so they count only if git ignores them.
func (p *Project) addIgnoredOutput(top folder, pkg string) {
	own, err := fs.Sub(top, pkg)
	if err != nil {
		return
	}
	for _, name := range []string{"build", "dist", "out", "coverage", "tmp"} {
		if top.gitIgnores(path.Join(pkg, name)) || (folder{own}).gitIgnores(name) {
			p.Scratch = append(p.Scratch, path.Join(pkg, name, "**"))
		}
	}
}

// add reports whether dir holds a project of the given kind, and if so records
// its test command and build output. The name is empty for the top folder.
func (p *Project) add(kind kind, dir folder, name string) bool {
	if !slices.ContainsFunc(kind.markers, dir.has) {
		return false
	}
	p.Languages = append(p.Languages, kind.language)
	for _, pattern := range kind.scratch {
		p.Scratch = append(p.Scratch, path.Join(name, pattern))
	}
	if test := kind.test(dir); test != "" && name != "" {
		p.Tests = append(p.Tests, "cd "+name+" && "+test)
	} else if test != "" {
		p.Tests = append(p.Tests, test)
	}
	return true
}

func (p *Project) visit(f folder, name string, entry fs.DirEntry, err error) error {
	if errors.Is(err, fs.ErrPermission) && name != "." {
		return nil // the agent cannot read it either
	} else if err != nil {
		return err
	}
	base := entry.Name()
	isEnv := base == ".env" || strings.HasPrefix(base, ".env.")
	switch {
	case entry.IsDir():
		if name == "secrets" || slices.Contains([]string{".git", "node_modules", "site-packages", "__pycache__"}, base) {
			return fs.SkipDir
		}
	case base == "package.json":
		dir := path.Dir(name)
		if !inTests(name) && !slices.ContainsFunc(strings.Split(dir, "/"), func(name string) bool { return !plainName.MatchString(name) }) {
			p.packages = append(p.packages, dir)
		}
	case isEnv || !secret.LooksSecret(name):
	case secret.MayBeHarmless(name) && secret.Harmless(name, f.text(name)):
	case inTests(name):
		p.Fixtures = append(p.Fixtures, name)
	default:
		p.Secrets = append(p.Secrets, name)
	}
	return nil
}

func inTests(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool {
		return slices.Contains([]string{"testdata", "test", "tests", "fixtures", "__tests__", "__fixtures__", "spec"}, dir)
	})
}

// A folder reads a project's files. It treats an unreadable file as missing.
type folder struct{ fs.FS }

func (f folder) has(pattern string) bool {
	found, _ := fs.Glob(f, pattern) // the patterns are ours, and valid
	return found != nil
}

func (f folder) text(name string) string {
	if info, err := fs.Stat(f, name); err != nil || !info.Mode().IsRegular() || info.Size() > 4<<20 {
		return ""
	}
	data, _ := fs.ReadFile(f, name)
	text, _ := textfile.Decode(data)
	return text
}

// plainName matches a name that needs no quoting in a command, a pattern or YAML.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// subprojects returns the top-level folders that may be projects of their own, such as a front end.
func (f folder) subprojects() (names []string) {
	entries, _ := fs.ReadDir(f, ".")
	for _, entry := range entries {
		name := entry.Name()
		skipped := inTests(name+"/") || slices.Contains([]string{"doc", "docs", "example", "examples", "vendor", "node_modules", "secrets"}, name)
		if entry.IsDir() && !skipped && plainName.MatchString(name) && !f.gitIgnores(name) {
			names = append(names, name)
		}
	}
	return names
}

// gitIgnores reports whether the folder's own .gitignore ignores a folder in it, or everything in it.
func (f folder) gitIgnores(name string) bool {
	patterns := gitignore.Parse(f.text(".gitignore"))
	ignored, _ := patterns.Match(name, true)
	// A pattern such as "dist/**" matches everything below the folder, but not the
	// folder. A pattern such as "*" matches any file, and says nothing about the folder.
	const anyName = "\x00"
	contents, _ := patterns.Match(path.Join(name, anyName, anyName), false)
	everything, _ := patterns.Match(anyName, false)
	return ignored || contents && !everything
}
