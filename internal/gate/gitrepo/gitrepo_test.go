package gitrepo

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, "git"), append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	output, err := cmd.Output()
	must(t, err)
	return string(output)
}

// newRepo returns a repository in which a file has changed a little in each commit, so that git stores deltas.
func newRepo(t *testing.T, f Format) string {
	dir := t.TempDir()
	git(t, dir, "init", "-q", "--object-format="+string(f))
	for i := range 4 {
		text := strings.Repeat("a line that stays\n", 5000) + strings.Repeat("one that is added\n", i)
		must(t, os.WriteFile(filepath.Join(dir, "file"), []byte(text), 0o644))
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("file", strings.Repeat("x", 140-i))), nil, 0o644))
		git(t, dir, "add", "-A")
		git(t, dir, "commit", "-qm", "change")
	}
	return dir
}

// damage returns data with one byte changed, or cut short.
func damage(random *rand.Rand, data []byte) []byte {
	data = slices.Clone(data)
	if random.IntN(4) == 0 {
		return data[:random.IntN(len(data))]
	}
	data[random.IntN(len(data))] = byte(random.Uint32())
	return data
}

func TestStoreReadsWhatGitWrites(t *testing.T) {
	for _, f := range []Format{SHA1, SHA256} {
		dir := newRepo(t, f)
		root, err := os.OpenRoot(filepath.Join(dir, ".git"))
		must(t, err)
		defer root.Close()
		ids := strings.Fields(git(t, dir, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)"))
		// An object that a command added is returned only if it matches its hash.
		readAll := func() (failed int) {
			s := OpenStore(f, nil, root)
			defer s.Close()
			for _, id := range ids {
				if _, err := s.read(ID(id), 1<<20); err != nil {
					failed++
				}
			}
			return failed
		}
		for _, args := range []string{"status", "repack -adf", "-c repack.useDeltaBaseOffset=false repack -adf"} {
			if git(t, dir, strings.Fields(args)...); readAll() > 0 {
				t.Errorf("%s: objects cannot be read after git %s", f, args)
			}
		}
		packs, _ := filepath.Glob(filepath.Join(dir, ".git/objects/pack/*.pack"))
		whole, err := os.ReadFile(packs[0])
		must(t, err)
		must(t, os.Chmod(packs[0], 0o644))
		random, failed := rand.New(rand.NewPCG(1, 2)), 0
		for range 50 {
			must(t, os.WriteFile(packs[0], damage(random, whole), 0o644))
			failed += readAll()
		}
		if failed == 0 {
			t.Errorf("%s: no damage to a pack was noticed", f)
		}
	}
}

func TestIndexIsWrittenAsGitWritesIt(t *testing.T) {
	for _, f := range []Format{SHA1, SHA256} {
		dir := newRepo(t, f)
		for _, args := range []string{"--index-version 2", "--skip-worktree file", "--index-version 4"} {
			git(t, dir, strings.Fields("update-index "+args)...)
			data, err := os.ReadFile(filepath.Join(dir, ".git/index"))
			must(t, err)
			index, err := ParseIndex(data, f)
			if must(t, err); !bytes.Equal(index.Encode(), data) {
				t.Errorf("%s: the index differs from git's after %s", f, args)
			}
			random := rand.New(rand.NewPCG(1, 2))
			for range 500 {
				if index, err := ParseIndex(damage(random, data), f); err == nil {
					again, err := ParseIndex(index.Encode(), f)
					if must(t, err); again.value() != index.value() {
						t.Fatal("writing an index changed what it means")
					}
				}
			}
		}
	}
}

func TestSmallInputsCannotTakeMuchTimeOrMemory(t *testing.T) {
	testenv.SkipIfShort(t, "works up to the limits")
	config := ParseConfig("[" + strings.Repeat("s", maxConfigSize/2) + "]\n" + strings.Repeat("k\n", maxConfigSize/4))
	if len(config) != maxConfigSize/4 || len(config[0].Key) > 2*maxSection {
		t.Errorf("got %d settings, with keys of %d bytes", len(config), len(config[0].Key))
	}

	// The commit has 2^40 folders, and no file.
	dir := t.TempDir()
	git(t, dir, "init", "-q")
	write := func(kind, data string) ID {
		must(t, os.WriteFile(filepath.Join(dir, "object"), []byte(data), 0o644))
		return ID(strings.TrimSpace(git(t, dir, "hash-object", "-w", "-t", kind, "object")))
	}
	tree := write(typeTree, "")
	for range 4 {
		raw, _ := hex.DecodeString(string(tree))
		var entries strings.Builder
		for i := range 1024 {
			fmt.Fprintf(&entries, "40000 %04d\x00%s", i, raw)
		}
		tree = write(typeTree, entries.String())
	}
	id := write(typeCommit, "tree "+string(tree)+"\nauthor a <a> 1 +0000\ncommitter a <a> 1 +0000\n\n"+strings.Repeat("x", 1<<20))
	root, err := os.OpenRoot(filepath.Join(dir, ".git"))
	must(t, err)
	defer root.Close()
	s := OpenStore(SHA1, root, nil)
	defer s.Close()
	c, err := s.Commit(id)
	if must(t, err); len(c.Subject) != maxCommitText {
		t.Errorf("the commit keeps a subject of %d bytes", len(c.Subject))
	}
	_, errChanged := s.Changed(c)
	_, errStaged := s.Staged(Snapshot{"HEAD": []byte(id)}, "")
	if !errors.Is(errChanged, errTooManyObjects) || !errors.Is(errStaged, errTooManyObjects) {
		t.Errorf("got %v and %v", errChanged, errStaged)
	}

	long := IndexEntry{TreeEntry: TreeEntry{Name: strings.Repeat("n", maxPathLength), ID: id}}
	index := &Index{format: SHA1, version: 4, Entries: slices.Repeat([]IndexEntry{long}, maxIndexNames/maxPathLength+1)}
	if _, err := ParseIndex(index.Encode(), SHA1); err == nil || !strings.Contains(err.Error(), "MiB") {
		t.Errorf("got %.100v", err)
	}
}

func TestConfigIsReadAsGitReadsIt(t *testing.T) {
	dir := t.TempDir()
	for _, text := range []string{
		"[core]\n\thooksPath = a\n", "\ufeff[CORE]\r\nHOOKSPATH=a b  # why\r\n", "[core] hooksPath = \" a#;\\\"\" ; why", "[core]\nbare\nhooksPath = a\\\nb\\\\c",
		"[core]\nhooksPath = a\n[core \"x]\"]\nhooksPath = b\n# [core]\nhooksPath = c", "[x]\ny = \"[core]\"\n[core]\n;hooksPath = a\nhooksPath\t= b\t\n",
	} {
		must(t, os.WriteFile(filepath.Join(dir, "config"), []byte(text), 0o644))
		if got, want := ParseConfig(text).Get("core.hookspath")+"\n", git(t, dir, "config", "-f", "config", "core.hooksPath"); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestStoreChargesAllThatItUnpacks(t *testing.T) {
	dir := newRepo(t, SHA1)
	root, err := os.OpenRoot(filepath.Join(dir, ".git"))
	must(t, err)
	defer root.Close()
	ids := strings.Fields(git(t, dir, "rev-parse", "HEAD:file", "HEAD~:file", "HEAD~2:file", "HEAD~3:file"))
	for _, args := range []string{"status", "repack -adf"} {
		git(t, dir, strings.Fields(args)...)
		s := OpenStore(SHA1, root, nil)
		defer s.Close()
		s.budget = 300_000 // enough for any one version of the file, but not for all
		for i, id := range ids {
			if _, err = s.Blob(ID(id), maxObjectSize); i == 0 {
				must(t, err)
			}
		}
		if !errors.Is(err, errTooMuch) {
			t.Errorf("after git %s: got %v", args, err)
		}
	}

	s := OpenStore(SHA1, root, nil)
	defer s.Close()
	s.budget = budget(2 * len(git(t, dir, "cat-file", "tree", "HEAD")))
	if _, err := s.tree(ID(strings.TrimSpace(git(t, dir, "rev-parse", "HEAD^{tree}")))); !errors.Is(err, errTooMuch) {
		t.Errorf("parsing a tree: got %v", err)
	}
}
