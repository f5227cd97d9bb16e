package rules

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"testing"
)

func TestClean(t *testing.T) {
	for want, spellings := range map[string][]string{
		"/":         {"", ".", "/", "//", `\`, "/a/..", "./"},
		"/a/b":      {"/a/b", "a/b", "./a/b/", "//a///b", "/a/./b/.", "/x/../a/b", `\a\b`, `a\x\..\b`},
		"/~$a.docx": {"~$a.docx"},
		"/a/~/c:":   {"/a/~/c:"},
		"/caf\xe9":  {"caf\xe9"},
		"/.../..a":  {"/.../..a"},
	} {
		for _, typed := range spellings {
			if got, err := Clean(typed); got != want || err != nil {
				t.Errorf("Clean(%q) = %q, %v; want %q", typed, got, err, want)
			}
		}
	}
	for _, typed := range []string{
		"..", "/../a", "/a/../../a", `..\a`, "~", "~/.ssh", `~\x`, `C:\Users`, "c:/x", "/a\x00.txt",
		strings.Repeat("/a", MaxPath), "/" + strings.Repeat("a", maxName+1),
	} {
		if got, err := Clean(typed); !errors.Is(err, fs.ErrInvalid) || len(err.Error()) > 200 {
			t.Errorf("Clean(%.40q) = %q, %v; want a short refusal", typed, got, err)
		}
	}
	if got, err := CleanExact(`~/a\..\b`); got != `/~/a\..\b` || err != nil {
		t.Errorf("CleanExact = %q, %v", got, err)
	}
	if n := testing.AllocsPerRun(10, func() { _, _ = Clean("/workspace/src/main.go") }); n > 0 {
		t.Errorf("a clean path took %v allocations", n)
	}
}

func FuzzClean(f *testing.F) {
	for _, typed := range []string{"a/../b", `\a\.\b`, "~/x", "/a\x00", "//.//", "c:"} {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		got, err := Clean(typed)
		if err != nil {
			return
		}
		if !path.IsAbs(got) || path.Clean(got) != got || strings.ContainsAny(got, "\\\x00") {
			t.Fatalf("Clean(%q) = %q", typed, got)
		}
		if again, err := Clean(got); again != got {
			t.Fatalf("Clean(%q) = %q, and then %q, %v", typed, got, again, err)
		}
	})
}
