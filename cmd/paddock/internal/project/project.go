// Package project looks at a folder of source code and writes a first
// configuration for it.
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

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text/textfile"
)

// A Project is what was found in a folder. Paths are relative to it, with slashes.
type Project struct {
	Languages []string
	// Tests holds the commands that run the tests, and Scratch the patterns of what they write.
	Tests, Scratch []string
	// Secrets are the files that look like credentials and that no standing pattern covers.
	Secrets []string
	// Samples are files such as .env.example, which a standing pattern covers and which hold none.
	Samples []string
	// Fixtures look like credentials and belong to tests, which need them.
	Fixtures []string
	Skills   []string
}

// Inspect looks at a project's files. It runs nothing.
func Inspect(dir string) (*Project, error) {
	s := survey{FS: os.DirFS(dir)}
	p := new(Project)
	parts := s.parts()
	for _, kind := range kinds {
		if p.add(kind, s, "") {
			continue
		}
		for _, name := range parts {
			p.add(kind, survey{os.DirFS(filepath.Join(dir, name))}, name)
		}
	}
	p.Languages = slices.Compact(p.Languages)
	if p.Tests == nil && strings.Contains("\n"+s.text("Makefile"), "\ntest:") {
		p.Tests = []string{"make test"}
	}
	// Folders of these names hold source in some projects, so git has to call them output.
	ignored := s.ignored()
	for _, name := range []string{"build", "dist", "out", "coverage", "tmp"} {
		if ignored.Match([]string{name}, true) {
			p.Scratch = append(p.Scratch, name+"/**")
		}
	}
	p.Scratch = slices.Compact(slices.Sorted(slices.Values(p.Scratch)))
	for _, name := range []string{".agents/skills", ".claude/skills", ".deepagents/skills", "skills"} {
		if found, _ := fs.Glob(s, name+"/*/SKILL.md"); found != nil { // the pattern is valid
			p.Skills = append(p.Skills, name)
		}
	}
	return p, fs.WalkDir(s, ".", p.visit)
}

// add takes in a folder's tests and output if it is of a kind. The top folder has no name.
func (p *Project) add(kind kind, folder survey, name string) bool {
	if !slices.ContainsFunc(kind.markers, folder.has) {
		return false
	}
	p.Languages = append(p.Languages, kind.language)
	for _, pattern := range kind.scratch {
		p.Scratch = append(p.Scratch, path.Join(name, pattern))
	}
	if test := kind.test(folder); test != "" && name != "" {
		p.Tests = append(p.Tests, "cd "+name+" && "+test)
	} else if test != "" {
		p.Tests = append(p.Tests, test)
	}
	return true
}

func (p *Project) visit(name string, entry fs.DirEntry, err error) error {
	if errors.Is(err, fs.ErrPermission) && name != "." {
		return nil // nor can the agent read it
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
	case !secret.LooksSecret(name):
		if isEnv {
			p.Samples = append(p.Samples, name)
		}
	case isEnv:
	case inTests(name):
		p.Fixtures = append(p.Fixtures, name)
	default:
		p.Secrets = append(p.Secrets, name)
	}
	return nil
}

func inTests(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(folder string) bool {
		return slices.Contains([]string{"testdata", "test", "tests", "fixtures", "__tests__", "__fixtures__", "spec"}, folder)
	})
}

// A survey reads a project's files, and takes an unreadable one as absent.
type survey struct{ fs.FS }

func (s survey) has(pattern string) bool {
	found, _ := fs.Glob(s, pattern) // the patterns are ours, and valid
	return found != nil
}

func (s survey) text(name string) string {
	if info, err := fs.Stat(s, name); err != nil || !info.Mode().IsRegular() || info.Size() > 4<<20 {
		return ""
	}
	data, _ := fs.ReadFile(s, name)
	text, _ := textfile.Decode(data)
	return text
}

// plainName needs no quoting in a command, a pattern or YAML.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// parts returns the folders at the top that may be projects of their own, such as a front end.
func (s survey) parts() (names []string) {
	entries, _ := fs.ReadDir(s, ".")
	ignored := s.ignored()
	for _, entry := range entries {
		name := entry.Name()
		aside := inTests(name+"/") || slices.Contains([]string{"doc", "docs", "example", "examples", "vendor", "node_modules", "secrets"}, name)
		if entry.IsDir() && !aside && plainName.MatchString(name) && !ignored.Match([]string{name}, true) {
			names = append(names, name)
		}
	}
	return names
}

func (s survey) ignored() gitignore.Matcher {
	var patterns []gitignore.Pattern
	for line := range strings.SplitSeq(s.text(".gitignore"), "\n") {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			patterns = append(patterns, gitignore.ParsePattern(line, nil))
		}
	}
	return gitignore.NewMatcher(patterns)
}
