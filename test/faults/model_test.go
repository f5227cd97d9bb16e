//go:build unix

package faults_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/gate"
)

// An entry is a file, a folder or a link.
type entry struct {
	mode    fs.FileMode
	content string
}

// A tree is the model of a folder.
type tree map[string]entry

func (t tree) names() []string { return slices.Sorted(maps.Keys(t)) }

func within(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// mutated returns a copy of t with n random changes. The few names make files,
// folders and links replace each other often.
func (t tree) mutated(r *rand.Rand, n int) tree {
	t = maps.Clone(t)
	for range n {
		dirs := []string{"."}
		for _, name := range t.names() {
			if t[name].mode.IsDir() {
				dirs = append(dirs, name)
			}
		}
		name := path.Join(pick(r, dirs...), pick(r, "a", "b", "c"))
		old, exists := t[name]
		kind := r.IntN(10)
		if exists && kind == 0 && old.mode.Type() != fs.ModeSymlink {
			t[name] = entry{old.mode ^ 0o004, old.content}
			continue
		}
		maps.DeleteFunc(t, func(other string, _ entry) bool { return within(other, name) })
		file := entry{pick[fs.FileMode](r, 0o644, 0o755), fmt.Sprint("text ", r.Uint32())}
		switch {
		case kind <= 2 && exists:
		case kind <= 4:
			t[name], t[name+"/a"] = entry{mode: fs.ModeDir | 0o755}, file
		case kind == 5:
			t[name] = entry{fs.ModeSymlink | fs.ModePerm, pick(r, "x", "y")}
		default:
			t[name] = file
		}
	}
	return t
}

func (t tree) create(tb testing.TB, dir string) {
	for _, name := range t.names() {
		switch e, host := t[name], filepath.Join(dir, name); e.mode.Type() {
		case fs.ModeSymlink:
			must(tb, os.Symlink(e.content, host))
			continue
		case fs.ModeDir:
			must(tb, os.Mkdir(host, 0o700))
		default:
			must(tb, os.WriteFile(host, []byte(e.content), 0o600))
		}
		must(tb, os.Chmod(filepath.Join(dir, name), t[name].mode.Perm()))
	}
}

func readTree(tb testing.TB, dir string) tree {
	t := tree{}
	must(tb, filepath.Walk(dir, func(host string, info fs.FileInfo, err error) error {
		if err != nil || host == dir {
			return err
		}
		e := entry{mode: info.Mode()}
		if e.mode.IsRegular() {
			var data []byte
			data, err = os.ReadFile(host)
			e.content = string(data)
		} else if !e.mode.IsDir() {
			e.mode |= fs.ModePerm
			e.content, err = os.Readlink(host)
		}
		t[host[len(dir)+1:]] = e
		return err
	}))
	return t
}

// stage stages the changes from one tree to another, as a command's are staged.
func stage(ctx context.Context, from, to tree) error {
	v, removed := gate.ViewFrom(ctx), ""
	for _, name := range from.names() {
		if e, ok := to[name]; (!ok || e.mode.IsDir() != from[name].mode.IsDir()) && !within(name, removed) {
			if err := v.StageRemove(ctx, "/ws/"+name); err != nil {
				return err
			}
			removed = name
		}
	}
	for _, name := range to.names() {
		if e := to[name]; e != from[name] {
			if err := v.StageWritten(ctx, "/ws/"+name, gate.Written{Mode: e.mode, Content: strings.NewReader(e.content)}); err != nil {
				return err
			}
		}
	}
	return nil
}

// An edit is something that the user does on the host.
type edit struct {
	kind string
	name string // empty until the edit is made
}

const (
	usersText = "the user's work"
	usersMode = 0o660
)

// make does the edit to something that the folder holds at this moment.
func (e *edit) make(tb testing.TB, r *rand.Rand, dir string) {
	now, names := readTree(tb, dir), []string(nil)
	if e.kind == "create" {
		names = []string{"new"}
	}
	for _, name := range now.names() {
		switch mode := now[name].mode; {
		case strings.Contains(name, "."): // a temporary name
		case e.kind == "create" && mode.IsDir():
			names = append(names, name+"/new")
		case e.kind != "create" && mode.IsRegular():
			names = append(names, name)
		}
	}
	if e.kind == "none" || len(names) == 0 {
		return
	}
	e.name = pick(r, names...)
	switch host := filepath.Join(dir, e.name); e.kind {
	case "rename over":
		must(tb, os.WriteFile(host+"~", []byte(usersText), 0o644))
		must(tb, os.Rename(host+"~", host))
	case "chmod":
		must(tb, os.Chmod(host, usersMode))
	case "delete":
		must(tb, os.Remove(host))
	default:
		must(tb, os.WriteFile(host, []byte(usersText), 0o644))
	}
}

// survives reports whether the outcome has the edit in it.
func (e *edit) survives(got, from, to tree) bool {
	isFile := func(t tree) bool { return t[e.name] != entry{} && t[e.name].mode.IsRegular() }
	switch {
	case e.name == "":
		return true
	case e.kind == "chmod":
		return !isFile(from) || !isFile(to) || got[e.name].mode == usersMode
	case e.kind == "delete": // deleting a new file looks like reverting the set
		return !isFile(from) || !isFile(to) || got[e.name] == entry{}
	}
	// Only a folder that needs the same name can move the user's file to another.
	displaced := got[e.name].mode.IsDir() || from[e.name].mode.IsDir() != to[e.name].mode.IsDir()
	return got[e.name].content == usersText || displaced && got[e.name+".kept-1"].content == usersText
}

// around returns the tree without what the edit decides: its path, the folders
// that lead to it, and second versions of those.
func (e *edit) around(t tree) tree {
	t = maps.Clone(t)
	maps.DeleteFunc(t, func(name string, _ entry) bool {
		name, _, _ = strings.Cut(name, ".kept-")
		return e.name != "" && !strings.Contains(name, ".paddock-") && (within(name, e.name) || within(e.name, name))
	})
	return t
}
