package backendtest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing/iotest"
	"time"
)

func root(s subject) {
	if mode := s.stat(".").Mode; !mode.IsDir() {
		s.Errorf("the root's mode is %v, want a directory", mode)
	}
	s.wantEntries(".")
	s.wantError("removing the root", s.files.Remove(s.Context(), "."))
	s.wantError("writing a file over the root", s.tryWrite(".", fileMode, "x"))
	s.wantEntries(".")
}

func contents(s subject) {
	for name, content := range map[string]string{
		"empty": "", "crlf": "\ufeffred\r\ngreen\r\n", "binary": "caf\xe9\x00\xff", "large": noise(3<<20 + 17),
	} {
		s.write(name, fileMode, content)
		s.wantContent(name, content)
		if info := s.stat(name); info.Name != name || !info.Mode.IsRegular() || time.Since(info.ModTime).Abs() > time.Hour {
			s.Errorf("Stat(%q) = %+v, want a regular file of that name, written just now", name, info)
		}
	}
}

func replace(s subject) {
	s.write("a", fileMode, "the same long content")
	s.write("b", fileMode, "the same long content")
	s.write("c", fileMode, "the same long content")
	s.write("a", fileMode, "short")
	s.remove("c")
	s.wantContent("a", "short")
	s.wantContent("b", "the same long content")
	s.wantEntries(".", "a", "b")
}

func names(s subject) {
	all := []string{".hidden", "..dots", "Zebra", "a b", "a+b", "a%20b", "a_b", "a#b&c=d", "it's", "[x]", "~", "日本語"}
	if runtime.GOOS != "windows" {
		all = append(all, "a?b*", "a:b", `"<q>"`, "line\nbreak")
	}
	slices.Sort(all)
	for _, name := range all {
		s.write(name, dirMode, "")
		s.write(name+"/"+name, fileMode, name)
	}
	s.wantEntries(".", all...)
	for _, name := range all {
		s.wantEntries(name, name)
		s.wantContent(name+"/"+name, name)
	}
}

// A backend may reject an unusual name, but must not store the file under a
// different one, because the rules judged the original name.
func oddNames(s subject) {
	s.write("dir", dirMode, "")
	s.write("dir/file", fileMode, "kept")
	for _, name := range []string{`dir\file`, `\dir`, "caf\xe9"} {
		if s.tryWrite(name, fileMode, "odd") == nil {
			s.wantContent(name, "odd")
			want := []string{"dir", name}
			slices.Sort(want)
			s.wantEntries(".", want...)
			s.remove(name)
		}
		s.wantRefused(name, nil)
	}
	s.wantContent("dir/file", "kept")
}

func directories(s subject) {
	// "a" sorts before "a-b" as a name, and after it as a prefix "a/".
	for _, dir := range []string{"a", "a/sub", "ab"} {
		s.write(dir, dirMode, "")
	}
	for _, name := range []string{"a.txt", "a-b", "a/one", "a/sub/two"} {
		s.write(name, fileMode, name)
	}
	s.write("a", dirMode, "") // its entries stay
	s.wantEntries(".", "a", "a-b", "a.txt", "ab")
	s.wantEntries("a", "one", "sub")
	s.wantEntries("a/sub", "two")
	s.wantEntries("ab")
	if info := s.stat("a/sub"); info.Name != "sub" || !info.Mode.IsDir() {
		s.Errorf(`Stat("a/sub") = %+v, want the directory "sub"`, info)
	}
}

func missing(s subject) {
	s.write("redwood", dirMode, "")
	s.write("redwood/file", fileMode, "x")
	for _, name := range []string{"red", "red/file", "redwood/fil"} {
		s.wantRefused(name, fs.ErrNotExist)
	}
	for _, mode := range []fs.FileMode{fileMode, dirMode} {
		if err := s.tryWrite("red/new", mode, "x"); !errors.Is(err, fs.ErrNotExist) {
			s.Errorf("Write(%v) without a parent gave %v, want fs.ErrNotExist", mode, err)
		}
	}
	s.wantEntries(".", "redwood")
}

func kinds(s subject) {
	s.write("dir", dirMode, "")
	s.write("file", fileMode, "kept")
	s.wantError("writing a file over a directory", s.tryWrite("dir", fileMode, "x"))
	s.wantError("writing a link over a directory", s.tryWrite("dir", linkMode, "file"))
	s.wantError("writing a directory over a file", s.tryWrite("file", dirMode, ""))
	s.wantError("writing below a file", s.tryWrite("file/x", fileMode, "x"))
	s.wantBlocked("file/x")
	_, err := s.read("dir")
	s.wantError("reading a directory", err)
	_, err = s.files.ReadDir(s.Context(), "file")
	s.wantError("listing a file", err)
	s.wantContent("file", "kept")
	s.wantEntries("dir")
}

func remove(s subject) {
	s.write("dir", dirMode, "")
	s.write("dir/file", fileMode, "x")
	s.wantError("removing a directory that holds a file", s.files.Remove(s.Context(), "dir"))
	s.wantContent("dir/file", "x")
	s.remove("dir/file")
	s.wantRefused("dir/file", fs.ErrNotExist)
	s.wantEntries("dir")
	s.remove("dir")
	s.wantRefused("dir", fs.ErrNotExist)
	s.write("dir", fileMode, "now a file")
	s.wantContent("dir", "now a file")
}

func modes(s subject) {
	if runtime.GOOS == "windows" {
		s.Skip("Windows has no permission bits")
	}
	for _, mode := range []fs.FileMode{0o755, 0o600, 0o444, 0o666} {
		s.write("file", mode, "same")
		if got := s.stat("file").Mode; got != mode {
			s.Errorf(`Stat("file").Mode = %v, want %v`, got, mode)
		}
		s.wantEntries(".", "file")
	}
}

func links(s subject) {
	if runtime.GOOS == "windows" {
		s.Skip("making links takes a privilege on Windows")
	}
	s.write("dir", dirMode, "")
	s.write("dir/file", fileMode, "kept")
	for name, target := range map[string]string{"to-dir": "dir", "to-file": "dir/file", "dangling": "../nowhere"} {
		s.write(name, linkMode, target)
		s.wantContent(name, target)
		if mode := s.stat(name).Mode; mode.Type() != fs.ModeSymlink {
			s.Errorf("Stat(%q).Mode = %v, want a link", name, mode)
		}
	}
	s.wantEntries(".", "dangling", "dir", "to-dir", "to-file")

	s.wantBlocked("to-dir/file")
	s.wantError("writing through a link", s.tryWrite("to-dir/new", fileMode, "x"))
	s.wantError("writing a directory over a link", s.tryWrite("to-dir", dirMode, ""))
	_, err := s.files.ReadDir(s.Context(), "to-dir")
	s.wantError("listing through a link", err)

	s.write("to-file", fileMode, "replaces the link")
	s.wantContent("to-file", "replaces the link")
	s.write("to-file", linkMode, "replaces the file")
	s.wantContent("to-file", "replaces the file")
	s.remove("to-dir")
	s.wantEntries("dir", "file")
	s.wantContent("dir/file", "kept")
}

func invalidNames(s subject) {
	s.write("a", dirMode, "")
	s.write("a/b", fileMode, "kept")
	for _, name := range []string{"", "..", "../x", "/a/b", "a/../a/b", "./a/b", "a//b", "a/b/", "a/b\x00"} {
		s.wantError(fmt.Sprintf("Write(%q)", name), s.tryWrite(name, fileMode, "x"))
		s.wantRefused(name, nil)
	}
	s.wantEntries(".", "a")
	s.wantContent("a/b", "kept")
}

func failedWrite(s subject) {
	s.write("old", fileMode, "kept")
	for _, name := range []string{"old", "new"} {
		broken := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("the source broke")))
		s.wantError("writing from a reader that fails", s.files.Write(s.Context(), name, fileMode, broken))
	}
	s.wantContent("old", "kept")
	s.wantEntries(".", "old")
}

func concurrent(s subject) {
	version := func(n int) string { return strings.Repeat(fmt.Sprint(n), 20_000+n) }
	s.write("shared", fileMode, version(0))
	var wg sync.WaitGroup
	for n := range 4 {
		wg.Go(func() {
			for range 5 {
				if err := errors.Join(s.tryWrite("shared", fileMode, version(n)), s.tryWrite(fmt.Sprint(n), fileMode, "own")); err != nil {
					s.Errorf("concurrent Write: %v", err)
				}
				if got, err := s.read("shared"); err != nil || got == "" || got != version(int(got[0]-'0')) {
					s.Errorf("a read during writes gave %d bytes and %v; want one whole version", len(got), err)
				}
			}
		})
	}
	wg.Wait()
	s.wantEntries(".", "0", "1", "2", "3", "shared")
}
