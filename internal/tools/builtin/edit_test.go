package builtin_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/policy"
)

func edit(path, old, replacement string) object {
	return object{"file_path": path, "old_string": old, "new_string": replacement}
}

func TestEditKeepsTheRest(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		for _, c := range [][4]string{
			{"red\r\ngreen\r\nblue\r\n", "red\ngreen", "red\nlime", "red\r\nlime\r\nblue\r\n"},
			{"red\r\ngreen\r\n", "red\r\ngreen", "a\r\nb\r\nc", "a\r\nb\r\nc\r\n"},
			{"a\r\nb\nc\r\n", "a\nb\nc", "A\nB\nC", "A\r\nB\nC\r\n"},
			{"a\nb\r\nc\n", "b", "b\nb2", "a\nb\r\nb2\r\nc\n"},
			{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
			{"a\r\nb\r\n", "\nb", "", "a\r\n"},
			{"n=1\ncaf\xe9\n", "n=1", "n=2", "n=2\ncaf\xe9\n"},
			{"\uFEFFn=1\n", "n=1", "n=2", "\uFEFFn=2\n"},
			{"\xff\xfea\x00\r\x00\n\x00", "a", "é\nb", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\r\x00\n\x00"},
			{"é", "é", "è", "è"},
			{"", "", "first", "first"},
		} {
			f.put(files{"/ws/a": c[0]})
			f.wantResult("edit_file", edit("/ws/a", c[1], c[2]), "Made 1 replacement in /ws/a.")
			f.wantFile("/ws/a", c[3])
		}
	})
}

func TestAFailedEditSaysWhy(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		for _, c := range [][4]string{
			{"x\nif a {\n\tb()\n}\n", "if a {\n    b()\n}", "", `at line 2 it differs only in white space. The file has: "if a {\n\tb()\n}"`},
			{"a\nb\na\n", "a", "c", "matches 2 times, at lines 1, 3"},
			{"aaa", "aa", "b", "matches 2 times"},
			{"one\ntwo\n", "1  one\n2  two", "", "leave out the line numbers"},
			{"x\none\ntwo\n", "one\ntoo", "", `beginning is at line 2, but line 3 is: "two"`},
			{"a", "b", "c", "Read the file again"},
			{"a", "", "c", "old_string is empty"},
			{"a", "a", "a", "the same"},
			{"caf\xe9", "caf\uFFFD", "tea", "stands for bytes"},
			{"a caf\xe9", "a ", "thé ", "only ASCII"},
			{"a\x00", "a", "b", "binary"},
			{"\xff\xfea\x00\x00\xd8", "a", "b", "damaged UTF-16"},
		} {
			f.put(files{"/ws/a": c[0]})
			f.wantContains("edit_file", edit("/ws/a", c[1], c[2]), c[3])
			f.wantFile("/ws/a", c[0])
		}
	})
}

func TestAnEditChangesOnlyTheNamedBytes(t *testing.T) {
	f := open(t, gate.Config{})
	text := func(t *rapid.T, label string, pieces ...string) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, label), "")
	}
	lf := strings.NewReplacer("\r\n", "\n").Replace
	rapid.Check(t, func(t *rapid.T) {
		mark := rapid.SampledFrom([]textfile.BOM{textfile.NoBOM, textfile.UTF8, textfile.UTF16LE, textfile.UTF16BE}).Draw(t, "mark")
		pieces, inserted := []string{"a", "é", "\n", "\r\n", "\rb", " "}, []string{"a", "c", "\n", "<", ">"}
		if !mark.Wide() {
			pieces = append(pieces, "\xe9")
		}
		named := "<" + text(t, "named", "a", "\n", "\r\n") + ">"
		replacement := text(t, "replacement", inserted...)
		around := make([]string, rapid.IntRange(2, 4).Draw(t, "gaps"))
		for i := range around {
			around[i] = text(t, "around", pieces...)
		}
		if replacement == lf(named) {
			t.Skip()
		}
		before, _ := mark.Encode([]byte(strings.Join(around, named)))
		f.put(files{"/a": string(before)})
		args := edit("/a", lf(named), replacement)
		args["replace_all"] = len(around) > 2
		if result := f.call("edit_file", args); !strings.HasPrefix(result, "Made") {
			t.Fatal(result)
		}

		after := f.read("/a")
		rest, marked := strings.CutPrefix(after, string(mark))
		rest, _ = mark.Encoding().NewDecoder().String(rest)
		ok := marked
		for i, kept := range around {
			var found bool
			rest, found = strings.CutPrefix(rest, kept)
			ok = ok && found
			for j := 0; i < len(around)-1 && j < len(replacement); j++ {
				if replacement[j] == '\n' {
					rest = strings.TrimPrefix(rest, "\r")
				}
				rest, found = strings.CutPrefix(rest, replacement[j:j+1])
				ok = ok && found
			}
		}
		if !ok || rest != "" {
			t.Fatalf("%q became %q", before, after)
		}
	})
}

func TestTwoEditsOfOneFileNeverLoseOne(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		f.put(files{"/ws/a": "a=0\nb=0\n"})
		first, _, err := f.stage("edit_file", edit("/ws/a", "a=0", "a=1"))
		f.check(err)
		second, _, err := f.stage("edit_file", edit("/ws/a", "b=0", "b=1"))
		f.check(err)
		f.check(f.apply(first))
		if _, conflict := errors.AsType[*gate.ConflictError](f.apply(second)); !conflict {
			f.Error("the stale edit was no conflict")
		}
		f.wantContains("edit_file", edit("/ws/a", "b=0", "b=1"), "Made")
		f.wantFile("/ws/a", "a=1\nb=1\n")
	})
}

func TestEditNeedsReadAndWrite(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		f.put(files{"/ws/a": "\uFEFFold"})
		for _, list := range [][]policy.Rule{
			{rule(policy.Deny, policy.Read, "/ws/a")},
			{rule(policy.Deny, policy.Write, "/ws/a"), rule(policy.Interrupt, policy.Read, "/ws/a")},
		} {
			f.restrict(list...)
			if right, wrong := f.call("edit_file", edit("/ws/a", "old", "new")), f.call("edit_file", edit("/ws/a", "guess", "new")); right != wrong {
				f.Errorf("a right guess gave %q, and a wrong one %q", right, wrong)
			}
			f.wantVerdict(policy.Deny)
			f.wantFile("/ws/a", "\uFEFFold")
		}
		for _, mode := range []policy.Mode{policy.Deny, policy.Interrupt} {
			f.restrict(rule(mode, policy.Read, "/ws/a"))
			f.wantResult("write_file", object{"file_path": "/ws/a", "content": "new"}, "Wrote /ws/a.")
			f.wantVerdict(policy.Allow)
		}
	})
}

func TestWriteKeepsTheEncodingAndLineEnds(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		for _, c := range [][3]string{
			{"\uFEFFold", "new", "\uFEFFnew"}, {"\uFEFFold", "\uFEFFnew", "\uFEFFnew"},
			{"\xfe\xff\x00o", "n", "\xfe\xff\x00n"}, {"old\r\n", "new\nlast", "new\r\nlast"},
			{"old\r\n", "given\r\nnew\n", "given\r\nnew\r\n"}, {"old\n", "given\r\n", "given\r\n"},
			{"a\nb\r\nc\n", "b\nnew\na\n", "b\r\nnew\na\n"}, {"\uFEFFa\r\n", "b\n", "\uFEFFb\r\n"},
			{"\xff\xfeo\x00\r\x00\n\x00", "é\n", "\xff\xfe\xe9\x00\r\x00\n\x00"},
			{"caf\xe9\r\n", "tea\n", "tea\r\n"}, {"\x89PNG\r\n\x1a\n\x00", "é\n", "é\n"},
		} {
			f.put(files{"/ws/a": c[0]})
			f.wantResult("write_file", object{"file_path": "/ws/a", "content": c[1]}, "Wrote /ws/a.")
			f.wantFile("/ws/a", c[2])
		}
	})
}

func TestWriteRefusesToChangeAnEncoding(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		for old, text := range map[string]string{
			"caf\xe9\n": "café\n", "th\xe9\n": "th\uFFFD\n", "o\x00l\x00d\x00": "new", "\xff\xfe\x00\x00o\x00\x00\x00": "new",
		} {
			f.put(files{"/ws/a": old})
			f.wantContains("write_file", object{"file_path": "/ws/a", "content": text}, "delete it first")
			f.wantFile("/ws/a", old)
		}
	})
}

func TestEditAndWriteKeepTheMode(t *testing.T) {
	dir := t.TempDir()
	f, script := open(t, at("/ws", backend.Disk(dir))), filepath.Join(dir, "run.sh")
	f.check(os.WriteFile(script, []byte("a"), 0o750))
	before, err := os.Stat(script)
	f.check(err)
	f.wantContains("edit_file", edit("/ws/run.sh", "a", "b"), "Made")
	f.wantContains("write_file", object{"file_path": "/ws/run.sh", "content": "c"}, "Wrote")
	if after, err := os.Stat(script); err != nil || after.Mode() != before.Mode() {
		t.Errorf("the mode was %v; now %v, %v", before.Mode(), after, err)
	}
}

func TestDeleteIsAllOrNothing(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		f.put(files{"/ws/d/a": "a", "/ws/d/keep": "k", "/ws/e/f/b": "b"})
		f.restrict(rule(policy.Deny, policy.Write, "/ws/d/keep"))
		f.wantContains("delete", object{"file_path": "/ws/d"}, "error: ")
		f.wantResult("delete", object{"file_path": "/ws/e"}, "Deleted /ws/e.")
		f.wantResult("glob", object{"pattern": "*"}, "/ws/d/a", "/ws/d/keep")
	})
}

func TestNoEncodingLetsACredentialIntoMemory(t *testing.T) {
	const key = "key: sk-ant-" + "api03-Zk3Jd8Qw1Lm9Xc7Vb2Nh5Tg0Ry4Ue6Io"
	onEveryMount(t, func(f *fixture) {
		for _, saved := range []string{"a\r\n", "\xef\xbb\xbfa\n", "\xff\xfea\x00\n\x00", "\xfe\xff\x00a\x00\n"} {
			f.put(files{"/ws/AGENTS.md": saved})
			f.wantContains("edit_file", edit("/ws/AGENTS.md", "a", key), "must not hold credentials")
			f.wantContains("write_file", object{"file_path": "/ws/AGENTS.md", "content": key}, "must not hold credentials")
			f.wantFile("/ws/AGENTS.md", saved)
		}
	})
}
