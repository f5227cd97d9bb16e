package namespaces

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// FuzzChanges runs generated commands on a real overlay. Replayed on the tree
// that the command saw, the changes must give the tree that it left.
func FuzzChanges(f *testing.F) {
	host := NewHost(nil)
	launcher, err := Find(context.Background(), "namespaces", host)
	if err != nil {
		testenv.Missing(f, err.Error())
	}
	names := []string{"a", "a/f", "a/d", "a/d/f", "b", "b/f", "b/hidden", "f", "link", "new", "new/f", "'.wh.f'"}
	verbs := []string{
		"rm -r %s #%s", "mkdir %s #%s", "echo %[2]s >> %[1]s", "mv -T %s %s", "cp -PrT %s %s", "ln -sT %s %s", "ln -T %s %s",
		"chmod 700 %s #%s", "rm -r %[1]s; mkdir %[1]s #%[2]s", "touch %s #%s",
	}
	for _, seed := range []string{
		"", "\x00\x00\x00", "\x08\x00\x00\x01\x02\x00", "\x03\x00\x09", "\x00\x04\x00", "\x08\x04\x00\x02\x06\x00",
		"\x00\x00\x00\x05\x04\x00", "\x00\x07\x00\x01\x07\x00", "\x07\x04\x00\x06\x07\x0b", "\x03\x00\x09\x03\x09\x00", "\x00\x08\x00\x04\x00\x08",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, program []byte) {
		script := "umask 022; {\n:\n"
		for i := 0; i+2 < min(len(program), 30); i += 3 {
			script += fmt.Sprintf(verbs[int(program[i])%len(verbs)]+"\n", names[int(program[i+1])%len(names)], names[int(program[i+2])%len(names)])
		}
		script += `} 2>/dev/null; find . -mindepth 1 -printf '%P=%y %m %l' \( -type f -exec cat {} \; -o -true \) -printf '\0'`

		sb, err := launcher.New(executor.Limits{Processes: 100, Memory: 1 << 30, WriteBytes: 1 << 26})
		must(t, err)
		defer sb.Close()
		_, err = sb.AddLayer("/", "", true)
		must(t, err)
		layer, err := sb.AddLayer("/ws", "", true)
		must(t, err)
		tree := map[string]string{"a": "d 755 ", "a/d": "d 755 ", "b": "d 755 ", "link": "l 777 a"}
		for _, name := range []string{"a/f", "a/d/f", "b/f", "b/hidden", "f"} {
			must(t, os.MkdirAll(filepath.Dir(layer.Real("/ws/"+name)), 0o755))
			must(t, os.WriteFile(layer.Real("/ws/"+name), []byte(name), 0o644))
			tree[name] = "f 644 " + name
		}
		must(t, os.Symlink("a", layer.Real("/ws/link")))
		must(t, layer.Hide("/ws/b/hidden"))
		delete(tree, "b/hidden")
		_, err = sb.MountSystem(host, "")
		must(t, err)
		var output bytes.Buffer
		_, err = sb.Run(t.Context(), Command{Argv: []string{host.Shell(), "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/ws", Output: &output})
		must(t, err)
		want := map[string]string{}
		for record := range strings.SplitSeq(strings.TrimSuffix(output.String(), "\x00"), "\x00") {
			if name, node, ok := strings.Cut(record, "="); ok {
				want[name] = node
			}
		}

		err = layer.Changes(func(c Change) error {
			name := strings.TrimPrefix(c.Path, "/ws/")
			switch {
			case c.Removed && (name == "b" || name == "b/hidden"):
				t.Errorf("%s is reported removed, which would delete a hidden file", name)
			case c.Removed:
				delete(tree, name)
			case c.Mode.IsDir():
				tree[name] = fmt.Sprintf("d %o ", c.Mode.Perm())
			default:
				r, err := c.Open()
				must(t, err)
				defer r.Close()
				content, err := io.ReadAll(r)
				tree[name] = fmt.Sprintf("%s %o %s", map[fs.FileMode]string{0: "f", fs.ModeSymlink: "l"}[c.Mode.Type()], c.Mode.Perm(), content)
				return err
			}
			return nil
		})
		if b, kept := want["b"]; !kept {
			want["b"] = "d 755 " // it stays, because it holds a hidden file
		} else if b[0] != 'd' && err != nil {
			return // for the same reason, it cannot be replaced
		}
		if err != nil || !maps.Equal(tree, want) {
			t.Errorf("%s\nreplayed %q, %v\nwant     %q", script, tree, err, want)
		}
	})
}

func TestSuggestFixNamesTheSetting(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"packaging/apparmor":          {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"},
		"unprivileged_userns_clone=1": {"/proc/sys/kernel/unprivileged_userns_clone": "0\n"},
		"max_user_namespaces":         {"/proc/sys/user/max_user_namespaces": "0\n"},
		"--security-opt":              {"/.dockerenv": ""},
		"Linux 5.15":                  {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "0\n"},
	} {
		got := suggestFix(func(name string) ([]byte, error) {
			if text, ok := files[name]; ok {
				return []byte(text), nil
			}
			return nil, fs.ErrNotExist
		})
		if !strings.Contains(got, want) {
			t.Errorf("%v: got %q", files, got)
		}
	}
}

// Before Linux 6.6 the state directory is on disk, and Close must remove it.
func TestStateDirOnDisk(t *testing.T) {
	host := NewHost(nil)
	if _, err := Find(t.Context(), "namespaces", host); err != nil {
		testenv.Missing(t, err.Error())
	}
	dir := t.TempDir()
	must(t, (&Launcher{stateParent: dir}).selfTest(t.Context(), host))
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestOnlyAbandonedStateDirsAreRemoved(t *testing.T) {
	dir, old := t.TempDir(), time.Now().Add(-time.Hour)
	var live, dead Sandbox
	for _, sb := range []*Sandbox{&live, &dead} {
		must(t, sb.createStateDir(dir))
		must(t, os.Chtimes(sb.stateDir, old, old))
	}
	defer live.lock.Close()
	must(t, dead.lock.Close())
	removeAbandoned(dir)
	if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != filepath.Base(live.stateDir) {
		t.Errorf("%v is left", left)
	}
}

func TestABrokenBubblewrapIsReported(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/bwrap", []byte("#!/bin/sh\necho Unknown option --overlay-src; exit 1"), 0o755))
	t.Setenv("PATH", dir)
	_, err := Find(t.Context(), "bubblewrap", NewHost(nil))
	if err != nil && strings.Contains(err.Error(), "copying /dev/") {
		testenv.Missing(t, "this user owns the devices and may not copy them: "+err.Error())
	}
	if err == nil || !strings.Contains(err.Error(), "Unknown option") || !strings.Contains(err.Error(), "0.11") {
		t.Errorf("got %v", err)
	}
}
