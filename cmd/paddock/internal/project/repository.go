package project

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate/gitrepo"
	"github.com/paddock/paddock/internal/text/gitignore"
)

// A Repository says what git needs besides a project's own folder. The zero value is nothing.
type Repository struct {
	// Top is the host path of the working tree, if the project is a package in it.
	Top string
	// Package is the project's path below Top, with slashes.
	Package string
	// GitDir is the host path of the git folder, if it lies outside the working
	// tree, as that of a linked worktree or a submodule does.
	GitDir string
}

// FindRepository returns what git needs in order to work in a folder, whose path must have no links.
func FindRepository(dir string) (r Repository) {
	found, ok := gitrepo.Find(dir)
	if gitDir := (folder{os.DirFS(found.Common)}); !ok || !gitDir.has("HEAD") || !gitDir.has("objects") {
		return r
	}
	if rel, err := filepath.Rel(found.Top, dir); err == nil && rel != "." {
		r.Top, r.Package = found.Top, filepath.ToSlash(rel)
	}
	// A folder that git ignores is only stored in the working tree, and is no part of it.
	patterns := gitignore.Parse(folder{os.DirFS(found.Top)}.text(".gitignore"))
	for name := path.Clean(r.Package); name != "."; name = path.Dir(name) {
		if ignored, _ := patterns.Match(name, true); ignored {
			return Repository{}
		}
	}
	if rel, err := filepath.Rel(found.Top, found.Common); err != nil || !filepath.IsLocal(rel) {
		r.GitDir = found.Common
	}
	return r
}

// Mount records that the configuration is to mount a repository, and finds the
// secrets in its other packages.
func (p *Project) Mount(r Repository) error {
	if p.Repository = r; r.Top == "" {
		return nil
	}
	// A package is often built from the top, with the packages that it needs.
	whole, err := Inspect(r.Top)
	if err != nil {
		return err
	}
	p.otherScratch = whole.Scratch
	rest := new(Project)
	p.OtherSecrets = []string{"secrets/"} // even before it exists, as in the package
	err = fs.WalkDir(os.DirFS(r.Top), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == r.Package:
			return fs.SkipDir
		case err == nil && entry.IsDir() && entry.Name() == "secrets":
			if name != "secrets" {
				p.OtherSecrets = append(p.OtherSecrets, name+"/")
			}
			return fs.SkipDir
		}
		return rest.visit(folder{os.DirFS(r.Top)}, name, entry, err)
	})
	// The agent does not run the other packages' tests, so their keys are denied too.
	p.OtherSecrets = slices.Concat(p.OtherSecrets, rest.Secrets, rest.Fixtures)
	return err
}

// outside returns the pattern for a file or a folder outside the package.
func outside(name string) string {
	if strings.HasSuffix(name, "/") {
		return literal(name) + "**"
	}
	return literal(name)
}
