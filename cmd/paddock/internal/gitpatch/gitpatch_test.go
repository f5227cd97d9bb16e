//go:build linux

package gitpatch

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/workspace"
)

type entry struct {
	mode    fs.FileMode // 0o644, 0o755 or a link's
	content string
}

type tree map[string]entry

var (
	names = []string{
		"a", "b", "main.go", "with space", "end ", " start", "tab\t", "new\nline", `q"uote`, `back\slash`, "naïve", "\xff\xfe",
		"-dash", "a b", "x 2024-01-02", "dev", "null", "\x1b[31m", "cr\r", "*",
	}
	lines = []string{
		"one\n", "two\n", "two\r\n", "\n", "\r\n", "\r", "trailing  \n", "\tcaf\xe9\n", "--- a/x\n", "++ b/x\n", "-- \n",
		"@@ -1 +1 @@\n", "\\ No newline at end of file\n", "diff --git a/a b/a\n", "\ufeff", "unended",
	}
)

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func randomText(r *rand.Rand, count int) (text string) {
	for range count {
		text += pick(r, []string{pick(r, lines), fmt.Sprintln("line", r.IntN(1000))})
	}
	return text
}

func randomEntry(r *rand.Rand) entry {
	e := entry{mode: pick(r, []fs.FileMode{0o644, 0o644, 0o755})}
	switch r.IntN(8) {
	case 0: // empty
	case 1:
		return entry{fs.ModeSymlink, pick(r, names)}
	case 2:
		data := make([]byte, 1+r.IntN(300))
		for i := 1; i < len(data); i++ {
			data[i] = byte(r.Uint32())
		}
		e.content = string(data)
	default:
		e.content = randomText(r, r.IntN(40))
	}
	return e
}

// add puts an entry at a random path below dir, in place of whatever is in its way.
func (t tree) add(r *rand.Rand, dir string, e entry) {
	name := dir + "/" + pick(r, names)
	for r.IntN(3) == 0 {
		name += "/" + pick(r, names)
	}
	maps.DeleteFunc(t, func(other string, _ entry) bool {
		return strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/")
	})
	t[name] = e
}

func randomChange(r *rand.Rand, dir string) (before, after tree) {
	before = tree{}
	for range 10 {
		before.add(r, dir, randomEntry(r))
	}
	after = maps.Clone(before)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		e, ok := after[name]
		switch action := r.IntN(7); {
		case !ok:
		case action == 0:
			delete(after, name)
		case action == 1:
			delete(after, name)
			after.add(r, dir, e)
		case action == 2:
			after[name] = randomEntry(r)
		case action == 3:
			after.add(r, dir, randomEntry(r))
		case e.mode == fs.ModeSymlink:
		case action == 4:
			after[name] = entry{e.mode ^ 0o111, e.content}
		default:
			from := r.IntN(len(e.content) + 1)
			to := min(from+r.IntN(20), len(e.content))
			after[name] = entry{e.mode, e.content[:from] + randomText(r, r.IntN(3)) + e.content[to:]}
		}
	}
	return before, after
}

func patchOf(t *testing.T, before, after tree) []byte {
	contents := map[string][]byte{}
	node := func(in tree, name string) *workspace.Node {
		e, ok := in[name]
		if !ok {
			return nil
		}
		n := &workspace.Node{Kind: workspace.File, Mode: e.mode.Perm(), Size: int64(len(e.content)), Hash: storage.Hash([]byte(e.content))}
		if contents[n.Hash] = []byte(e.content); e.mode == fs.ModeSymlink {
			n.Kind = workspace.Symlink
		}
		return n
	}
	both := maps.Clone(before)
	maps.Copy(both, after)
	var changes []workspace.Change
	for _, name := range slices.Sorted(maps.Keys(both)) {
		changes = append(changes, workspace.Change{Path: name, Before: node(before, name), After: node(after, name)})
	}
	var patch []byte
	for _, file := range Files(changes) {
		part, err := file.Format(func(v Version) ([]byte, error) { return contents[v.Hash], nil })
		check(t, err)
		patch = append(patch, part...)
	}
	return patch
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t tree) write(root string) (err error) {
	for name, e := range t {
		err = errors.Join(err, os.MkdirAll(filepath.Join(root, path.Dir(name)), 0o755))
		if e.mode == fs.ModeSymlink {
			err = errors.Join(err, os.Symlink(e.content, filepath.Join(root, name)))
		} else {
			err = errors.Join(err, os.WriteFile(filepath.Join(root, name), []byte(e.content), e.mode))
		}
	}
	return err
}

func readTree(t *testing.T, root string) tree {
	found := tree{}
	check(t, filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		switch {
		case err != nil || info.IsDir():
		case info.Mode().Type() == fs.ModeSymlink:
			var target string
			target, err = os.Readlink(name)
			found[name[len(root)+1:]] = entry{fs.ModeSymlink, target}
		default:
			var data []byte
			data, err = os.ReadFile(name)
			found[name[len(root)+1:]] = entry{0o644 | info.Mode()&0o100/0o100*0o111, string(data)}
		}
		return err
	}))
	return found
}

func TestGitAppliesRandomChangesExactly(t *testing.T) {
	testenv.Program(t, "git")
	var all []byte
	for seed := range uint64(10) {
		r, before, after := rand.New(rand.NewPCG(seed, 1)), tree{}, tree{}
		// One patch holds several cases, each in a folder, so that git starts less often.
		for _, dir := range names[:10] {
			from, to := randomChange(r, dir)
			maps.Copy(before, from)
			maps.Copy(after, to)
		}
		root, patch := t.TempDir(), patchOf(t, before, after)
		check(t, before.write(root))
		git := exec.CommandContext(t.Context(), "git", "apply", "--whitespace=nowarn")
		git.Dir, git.Stdin = root, bytes.NewReader(patch)
		git.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES="+filepath.Dir(root))
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("seed %d: %v: %q", seed, err, out)
		}
		got := readTree(t, root)
		for name, want := range after {
			if got[name] != want {
				t.Errorf("seed %d: %q is %#v, want %#v", seed, name, got[name], want)
			}
		}
		if len(got) != len(after) {
			t.Errorf("seed %d: %d files, want %d", seed, len(got), len(after))
		}
		all = append(all, patch...)
	}
	for _, kind := range []string{"\nrename from", "\nGIT binary patch", "\nold mode", "\nnew file mode 120000", "\ndeleted file mode"} {
		if !bytes.Contains(all, []byte(kind)) {
			t.Errorf("no patch had %q", kind)
		}
	}
}
