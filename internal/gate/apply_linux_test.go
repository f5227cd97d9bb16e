package gate_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/workspace"
)

// inNamespace runs the test again in user and mount namespaces of its own, as the
// given user. It reports whether this is that second run.
func inNamespace(t *testing.T, uid int) bool {
	if os.Getenv("IN_NAMESPACE") != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "IN_NAMESPACE=1")
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Getegid(), Size: 1}},
	}
	if output, err := child.CombinedOutput(); err != nil && child.ProcessState == nil {
		testenv.Missing(t, "user namespaces: "+err.Error())
	} else if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

func TestAFullDiskLeavesTheVeryFiles(t *testing.T) {
	if !inNamespace(t, 0) {
		return
	}
	dir := t.TempDir()
	must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m,nr_inodes=12"))
	defer syscall.Unmount(dir, syscall.MNT_DETACH) //nolint:errcheck // the namespace ends with the test
	r := openFixture(t, tree{"a": strings.Repeat("a", 600_000)}.create(t, dir), gate.Config{})
	before := snapshot(t, dir)
	first, err := os.Stat(dir + "/a")
	must(t, err)
	many := tree{"/ws/a": "small"}
	for i := range 20 {
		many[fmt.Sprint("/ws/d/", i)] = "x"
	}
	for _, files := range []tree{{"/ws/a": "", "/ws/b": strings.Repeat("b", 700_000), "/ws/c": strings.Repeat("c", 700_000)}, many} {
		staged := r.stage(files)
		if err := r.apply(staged); !errors.Is(err, syscall.ENOSPC) || errors.Is(err, gate.ErrUnsettled) {
			t.Errorf("applying gave %v", err)
		}
		if _, err := r.Recover(t.Context(), staged.Set, hooks{}); !errors.Is(err, gate.ErrNotApplied) {
			t.Errorf("recovering gave %v", err)
		}
		wantSnapshot(t, dir, before)
		if now, err := os.Stat(dir + "/a"); err != nil || !os.SameFile(first, now) {
			t.Errorf("the file was replaced: %v", err)
		}
	}
	if os.WriteFile(dir+"/filler", make([]byte, 1<<20), 0o644) == nil {
		t.Fatal("the disk is not full")
	}
	must(t, r.remove("/ws/a")) // a deletion needs no space
}

// In a container, the project is often in a lower layer, whose folders cannot be renamed.
func TestFoldersOfAnOverlayAreDeletedAndReplaced(t *testing.T) {
	if !inNamespace(t, 0) {
		return
	}
	layers := t.TempDir()
	must(t, syscall.Mount("tmpfs", layers, "tmpfs", 0, ""))
	defer syscall.Unmount(layers, syscall.MNT_DETACH) //nolint:errcheck // the namespace ends with the test
	must(t, os.Mkdir(layers+"/lower", 0o755))
	tree{"d/a": "a", "d/sub/b": "b", "e/c": "c"}.create(t, layers+"/lower")
	must(t, os.Chmod(layers+"/lower/d/sub", 0o750))
	for failAt, failed := 1, true; failed; failAt++ {
		top := fmt.Sprint(layers, "/", failAt)
		dir := top + "/merged"
		must(t, errors.Join(os.MkdirAll(dir, 0o755), os.Mkdir(top+"/upper", 0o755), os.Mkdir(top+"/work", 0o755)))
		options := fmt.Sprintf("lowerdir=%s/lower,upperdir=%s/upper,workdir=%[2]s/work,userxattr", layers, top)
		if err := syscall.Mount("overlay", dir, "overlay", 0, options); err != nil {
			testenv.Missing(t, "overlay mounts: "+err.Error())
		}
		r := openFixture(t, dir, gate.Config{})
		before := snapshot(t, dir)
		v, ctx := r.view(), t.Context()
		must(t, errors.Join(v.Remove(ctx, "/ws/d"), v.Remove(ctx, "/ws/e"), v.Write(ctx, "/ws/e", strings.NewReader("file"))))
		staged, err := v.Finalize(ctx)
		must(t, err)

		operations := 0
		diskfs.Hook.Store(new(func(string) error {
			if operations++; operations == failAt {
				return syscall.EIO
			}
			return nil
		}))
		err = r.apply(staged)
		diskfs.Hook.Store(nil)
		failed = operations >= failAt
		if errors.Is(err, gate.ErrUnsettled) {
			_, err = r.Recover(ctx, staged.Set, hooks{})
		}
		if err != nil && failed {
			wantSnapshot(t, dir, before)
			continue
		}
		must(t, err)
		r.wantContent("/ws/e", "file")
		if left, err := os.ReadDir(dir); err != nil || len(left) != 1 {
			t.Fatalf("a fault at operation %d left %v, %v", failAt, left, err)
		}
	}
}

func TestNoModeBlocksAnUndo(t *testing.T) {
	if !inNamespace(t, 1000) {
		return
	}
	r := newFixture(t, tree{"key": "secret", "d/f": "old", "e/f": "old", "mine/f": "old"})
	want := snapshot(t, r.dir)
	v, ctx := r.view(), t.Context()
	must(t, errors.Join(
		v.StageWritten(ctx, "/ws/key", gate.Written{Mode: 0, Content: strings.NewReader("secret")}),
		v.StageWritten(ctx, "/ws/d/f", gate.Written{Mode: 0, Content: strings.NewReader("new")}), v.StageWritten(ctx, "/ws/d", gate.Written{Mode: fs.ModeDir}),
		v.StageWritten(ctx, "/ws/e/f", gate.Written{Mode: 0o644, Content: strings.NewReader("new")}), v.StageWritten(ctx, "/ws/mine/f", gate.Written{Mode: 0o644, Content: strings.NewReader("new")}),
		v.StageWritten(ctx, "/ws/n/f", gate.Written{Mode: 0, Content: strings.NewReader("new")}), v.StageWritten(ctx, "/ws/n", gate.Written{Mode: fs.ModeDir}),
	))
	undo, err := gate.Invert(ctx, r.Blobs, r.Commit(t, v).Set)
	must(t, errors.Join(err, os.Chmod(r.dir+"/e/f", 0o600), os.Chmod(r.dir+"/mine", 0o555)))
	defer os.Chmod(r.dir+"/mine", 0o755) //nolint:errcheck // if this fails, so does the cleanup
	if err := r.apply(r.stage(tree{"/ws/mine/g": "x"})); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("an ordinary write to a read-only folder gave %v", err)
	}
	must(t, r.Undoing().Apply(ctx, undo, true, hooks{}))
	want["e/f"], want["mine"] = "-rw------- old", "dr-xr-xr-x "
	wantSnapshot(t, r.dir, want)
}

func TestOnlyAWriterBlocksAnApply(t *testing.T) {
	r := newFixture(t, tree{"log": "old", "d/log": "old"})
	reader, err := os.Open(r.dir + "/log")
	must(t, err)
	defer reader.Close()
	must(t, r.write("/ws/log", "new"))

	// The file is opened after the first check, so only the swap can notice.
	before := snapshot(t, r.dir)
	var writer *os.File
	err = r.Apply(t.Context(), r.stage(tree{"/ws/a": "x", "/ws/d": ""}).Set, true, hooks{intend: func() (err error) {
		writer, err = os.OpenFile(r.dir+"/d/log", os.O_WRONLY|os.O_APPEND, 0)
		return err
	}})
	defer writer.Close()
	if inUse, ok := errors.AsType[*gate.InUseError](err); !ok || inUse.Path != "/ws/d/log" || !strings.Contains(inUse.Program, fmt.Sprint(os.Getpid())) {
		t.Errorf("got %v", err)
	}
	wantSnapshot(t, r.dir, before)
	_, err = writer.WriteString(" and more")
	must(t, err)
	r.wantContent("/ws/d/log", "old and more")
}

func TestASetCannotPlantATemporaryName(t *testing.T) {
	r := newFixture(t, nil)
	if err := r.apply(r.stage(tree{"/ws/.paddock-0123456789abcdef0123.old": "x"})); err == nil {
		t.Error("the set was applied")
	}
	wantSnapshot(t, r.dir, nil)
}

func TestATemporaryNameCannotBeRead(t *testing.T) {
	const temp = ".paddock-0123456789abcdef0123"
	r := newFixture(t, tree{temp + ".old": "secret", ".d/" + temp + ".new/key": "secret", ".paddock-notes": "notes"})
	for _, name := range []string{temp + ".old", ".d/" + temp + ".new/key"} {
		_, err := r.view().Open(t.Context(), "/ws/"+name)
		if _, denied := errors.AsType[*gate.DeniedError](err); !denied {
			t.Errorf("opening %s gave %v", name, err)
		}
	}
	r.wantContent("/ws/.paddock-notes", "notes")
}

// A listener is a journal that keeps what it is told.
type listener struct {
	hooks
	told string
	made workspace.ChangeSet
}

func (l *listener) Applied(_ context.Context, set workspace.ChangeSet, _ []workspace.Change) error {
	l.made = set
	return nil
}

func (l *listener) Tell(text string) { l.told += text }

func TestAnApplySaysWhatItCouldNotRemove(t *testing.T) {
	r := newFixture(t, tree{"d/stuck": "x"})
	set, person := r.stage(tree{"/ws/d": ""}).Set, new(listener)
	diskfs.Hook.Store(new(func(op string) error {
		if op == "remove" {
			return syscall.EPERM
		}
		return nil
	}))
	defer diskfs.Hook.Store(nil)
	must(t, r.Apply(t.Context(), set, true, person))
	if r.wantContent("/ws/d/stuck", "x"); !strings.Contains(person.told, "/ws/d/stuck") {
		t.Errorf("the person was told %q", person.told)
	}
	if !person.made.Empty() {
		t.Errorf("recorded as applied: %+v", person.made)
	}
}

func TestRecoveryRecordsOnlyWhatItMade(t *testing.T) {
	old, changes, mine := tree{}, tree{}, tree{}
	for i := range 150 {
		name := fmt.Sprint("f", i)
		if old[name], changes["/ws/"+name] = "old", "new"; i >= 30 {
			mine[name] = "mine"
		}
	}
	r := newFixture(t, old)
	set, journal := r.stage(changes).Set, new(listener)
	want := snapshot(t, mine.create(t, r.dir))
	_, err := r.Recover(t.Context(), set, journal)
	if err != nil || journal.made.Len() != 30 {
		t.Fatalf("recorded %d changes: %v", journal.made.Len(), err)
	}
	undo, err := gate.Invert(t.Context(), r.Blobs, journal.made)
	must(t, err)
	must(t, r.Undoing().Apply(t.Context(), undo, true, hooks{}))
	wantSnapshot(t, r.dir, want)
}

func TestRecoveryLeavesWhatCannotBeReplaced(t *testing.T) {
	if !inNamespace(t, 0) {
		return
	}
	r := newFixture(t, tree{"a": "old", "b": "old", "c": "old"})
	set, want := r.stage(tree{"/ws/a": "new", "/ws/b": "", "/ws/c": "new"}).Set, snapshot(t, r.dir)
	for _, name := range []string{r.dir + "/a", r.dir + "/b"} {
		must(t, syscall.Mount(name, name, "", syscall.MS_BIND, ""))
		defer syscall.Unmount(name, syscall.MNT_DETACH) //nolint:errcheck // the namespace ends with the test
	}
	recovery, err := r.Recover(t.Context(), set, hooks{})
	if err != nil || strings.Join(recovery.Left, " ") != "/ws/a /ws/b" {
		t.Errorf("left %v: %v", recovery.Left, err)
	}
	want["c"] = strings.Replace(want["c"], "old", "new", 1)
	wantSnapshot(t, r.dir, want)
}

func TestAnUndoKeepsTheOrderOfTimes(t *testing.T) {
	r := newFixture(t, tree{"a": "old", "b": "old", "c": "old"})
	oldestFirst := []string{"c", "a", "b"}
	for i, name := range oldestFirst {
		must(t, os.Chtimes(r.dir+"/"+name, time.Time{}, time.Unix(int64(1e9+i), 0)))
	}
	staged := r.stage(tree{"/ws/a": "new", "/ws/b": "new", "/ws/c": "new"})
	must(t, r.apply(staged))
	undo, err := gate.Invert(t.Context(), r.Blobs, staged.Set)
	must(t, err)
	last := time.Now()
	must(t, r.Undoing().Apply(t.Context(), undo, true, hooks{}))
	for _, name := range oldestFirst {
		info, err := os.Stat(r.dir + "/" + name)
		if must(t, err); !info.ModTime().After(last) {
			t.Errorf("%s has the time %v, which is not after %v", name, info.ModTime(), last)
		}
		last = info.ModTime()
	}
}

func TestAnUndoNamesAModeThatWasSetDuringTheTurn(t *testing.T) {
	r := newFixture(t, tree{"a": "old"})
	v := r.view()
	must(t, v.StageWritten(t.Context(), "/ws/a", gate.Written{Mode: 0o755, Content: strings.NewReader("old")}))
	chmod := r.Commit(t, v).Set
	must(t, os.Chmod(r.dir+"/a", 0o700))
	undo, err := gate.Revert(t.Context(), r.Blobs, []workspace.ChangeSet{chmod, r.stage(tree{"/ws/a": "new"}).Set})
	if err != nil || fmt.Sprint(undo.Shared) != "[/ws/a]" {
		t.Errorf("got %v, %v", undo.Shared, err)
	}
}

// acl encodes entries, each a tag, permissions and an id, as Linux stores them.
func acl(entries ...[3]uint32) []byte {
	data := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range entries {
		data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(data, e[0]|e[1]<<16), e[2])
	}
	return data
}

func TestNobodyGainsFromAGroupOrAnACLThatCannotBeKept(t *testing.T) {
	const name, none, stranger = "system.posix_acl_access", 1<<32 - 1, 4242
	const owner, user, group, mask, other = 0x01, 0x02, 0x04, 0x10, 0x20
	if dir := os.Getenv("PROJECT"); dir != "" {
		r := openFixture(t, dir, gate.Config{})
		for _, file := range []string{"shared", "barred", "group", "group-acl"} {
			must(t, r.write("/ws/"+file, "new"))
		}
		return
	}
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file to a group that it is not in")
	}
	dir := tree{"shared": "old", "barred": "old", "group": "old", "group-acl": "old"}.create(t, t.TempDir())
	withUser := func(id, perm, groupPerm, otherPerm uint32) []byte {
		return acl([3]uint32{owner, 6, none}, [3]uint32{user, perm, id}, [3]uint32{group, groupPerm, none}, [3]uint32{mask, 6, none}, [3]uint32{other, otherPerm, none})
	}
	withoutUser := func(perm uint32) []byte {
		return acl([3]uint32{owner, 6, none}, [3]uint32{group, perm, none}, [3]uint32{mask, 6, none}, [3]uint32{other, perm, none})
	}
	cases := map[string][2][]byte{
		"shared":    {withUser(stranger, 6, 4, 4), withoutUser(4)},
		"barred":    {withUser(stranger, 0, 4, 4), withoutUser(0)},
		"group-acl": {withUser(0, 6, 6, 0), withUser(0, 6, 0, 0)},
	}
	for file, c := range cases {
		if err := syscall.Setxattr(dir+"/"+file, name, c[0], 0); err != nil {
			testenv.Missing(t, "ACLs: "+err.Error())
		}
	}
	must(t, errors.Join(os.Chown(dir+"/group", -1, stranger), os.Chown(dir+"/group-acl", -1, stranger), os.Chmod(dir+"/group", 0o664)))
	t.Setenv("PROJECT", dir)
	inNamespace(t, 1000)
	for file, c := range cases {
		got := make([]byte, 100)
		if n, err := syscall.Getxattr(dir+"/"+file, name, got); err != nil || !bytes.Equal(got[:n], c[1]) {
			t.Errorf("%s has the ACL %x, want %x: %v", file, got[:max(n, 0)], c[1], err)
		}
	}
	if got := snapshot(t, dir)["group"]; got != "-rw-r--r-- new" {
		t.Errorf("the file of another group is %s", got)
	}
}
