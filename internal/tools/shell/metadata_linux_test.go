package shell

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/diskfs/xattr"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/workspace"
)

const (
	otherGroup = 4242
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default"
)

var longAgo = time.Unix(1_000_000_000, 123_456_789)

// secondGroup returns a group that this user can give to a file: not their main one, if they have another.
func secondGroup() int {
	if os.Geteuid() == 0 {
		return otherGroup
	}
	groups, _ := os.Getgroups()
	for _, group := range groups {
		if group != os.Getegid() {
			return group
		}
	}
	return os.Getegid()
}

// acl gives perm to the owner and to user 1234, lets the group read, and gives others nothing.
func acl(perm byte) []byte {
	data := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][2]byte{{0x01, perm}, {0x02, perm}, {0x04, 4}, {0x10, perm}, {0x20, 0}} {
		data = binary.LittleEndian.AppendUint32(append(data, entry[0], 0, entry[1], 0), 1234)
	}
	return data
}

func setAttribute(t *testing.T, name, attribute string, value []byte) {
	t.Helper()
	if err := unix.Setxattr(name, attribute, value, 0); err != nil {
		testenv.Missing(t, "this test needs a file system with ACLs and extended attributes: "+err.Error())
	}
}

// decorate gives a file or a folder every kind of metadata.
func decorate(t *testing.T, name string) {
	t.Helper()
	must(t, os.Chown(name, -1, secondGroup()))
	setAttribute(t, name, "user.origin", []byte(name))
	if statOf(t, name).Mode&unix.S_IFDIR != 0 {
		must(t, os.Chmod(name, fs.ModeSetgid|0o770))
		setAttribute(t, name, defaultACL, acl(7))
	} else {
		setAttribute(t, name, accessACL, acl(6))
		must(t, os.Chtimes(name, longAgo, longAgo))
	}
}

func statOf(t *testing.T, name string) (stat unix.Stat_t) {
	t.Helper()
	must(t, unix.Lstat(name, &stat))
	return stat
}

func modified(t *testing.T, name string) time.Time {
	t.Helper()
	stat := statOf(t, name)
	return time.Unix(stat.Mtim.Unix())
}

// metadata describes all but a file's time.
func metadata(t *testing.T, name string) string {
	t.Helper()
	file, err := os.Open(name)
	must(t, err)
	defer file.Close()
	extended, err := xattr.Read(int(file.Fd()))
	must(t, err)
	stat := statOf(t, name)
	return fmt.Sprintf("%o %d:%d %q", stat.Mode, stat.Uid, stat.Gid, extended)
}

func wantMetadata(t *testing.T, name, want string) {
	t.Helper()
	if got := metadata(t, name); got != want {
		t.Errorf("%s has %s\nwant %s", name, got, want)
	}
}

func (b *fixture) undoSet(set workspace.ChangeSet) {
	b.t.Helper()
	inverse, err := gate.Invert(b.t.Context(), b.Blobs, set)
	must(b.t, err)
	must(b.t, b.Undoing().Apply(b.t.Context(), inverse, true, gatetest.Journal{}))
}

func TestMetadataSurvivesCommandsAndUndo(t *testing.T) {
	testenv.SkipIfShort(t, "starts many sandboxes")
	for _, test := range []struct {
		line   string
		now    map[string]string // what each path was before
		edited string
	}{
		{line: "echo more >> a", now: map[string]string{"a": "a"}, edited: "a"},
		{line: "sed -i s/a/b/ a", now: map[string]string{"a": "a"}, edited: "a"},
		{line: "mv a new", now: map[string]string{"new": "a"}},
		{line: "mv a d/plain", now: map[string]string{"d/plain": "a"}},
		{line: "mv plain d/new", now: map[string]string{"d/new": "plain"}},
		{line: "mv a new; echo more >> new", now: map[string]string{"new": "a"}, edited: "new"},
		{line: "mv a t; mv plain a; mv t plain", now: map[string]string{"a": "plain", "plain": "a"}},
		{line: "mv d c", now: map[string]string{"c": "d", "c/sub": "d/sub", "c/sub/f": "d/sub/f", "c/plain": "d/plain"}},
		{line: "mv d e", now: map[string]string{"e": "d", "e/sub/f": "d/sub/f"}},
		{line: "rm -r d a; echo new > b; mv b c", now: map[string]string{"c": "plain"}, edited: "c"}, // inodes are used again
	} {
		t.Run(test.line, func(t *testing.T) {
			dir := tree(t, t.TempDir(), map[string]string{"a": "a", "plain": "p", "d/plain": "dp", "d/sub/f": "f"}) + "/"
			for _, name := range []string{"a", "d/sub/f", "d/sub", "d"} {
				decorate(t, dir+name)
			}
			must(t, os.Chmod(dir+"plain", 0o666&^diskfs.Umask()))
			before, times := map[string]string{}, map[string]time.Time{}
			for _, name := range []string{"a", "plain", "d", "d/plain", "d/sub", "d/sub/f"} {
				before[name], times[name] = metadata(t, dir+name), modified(t, dir+name)
			}
			b := open(t, project(dir), sandbox.Config{})
			o := b.try(test.line)
			if o.err != nil || o.code != 0 {
				t.Fatal(o.err, o.text)
			}
			for name, was := range test.now {
				wantMetadata(t, dir+name, before[was])
				if kept := modified(t, dir+name).Equal(times[was]); was != "d" && was != "d/sub" && kept == (name == test.edited) {
					t.Errorf("%s has the time %v, and had %v", name, modified(t, dir+name), times[was])
				}
			}
			b.undoSet(o.staged.Set)
			for name, want := range before {
				wantMetadata(t, dir+name, want)
			}
			if _, replaced := test.now["a"]; modified(t, dir+"a").Equal(longAgo) == replaced {
				t.Errorf("after the undo, a has the time %v", modified(t, dir+"a"))
			}
		})
	}
}

func TestAnEditKeepsTheUsersLaterAttributes(t *testing.T) {
	dir := tree(t, t.TempDir(), map[string]string{"f": "old"})
	decorate(t, dir+"/f")
	b := open(t, project(dir), sandbox.Config{})
	view := b.View(gate.RecordInterrupts)
	must(t, view.Write(t.Context(), "/ws/f", strings.NewReader("new")))
	setAttribute(t, dir+"/f", "user.later", []byte("1"))
	want := metadata(t, dir+"/f")
	set := b.Commit(t, view).Set
	wantMetadata(t, dir+"/f", want)
	b.undoSet(set)
	wantMetadata(t, dir+"/f", want)
}

func TestCommandsChangeUserAttributes(t *testing.T) {
	testenv.Program(t, "python3")
	dir := tree(t, t.TempDir(), map[string]string{"f": "old"})
	decorate(t, dir+"/f")
	before := metadata(t, dir+"/f")
	b := open(t, project(dir), sandbox.Config{})
	o := b.try(`cp -a f copy; python3 -c 'import os; os.removexattr("f", "user.origin"); os.setxattr("f", "user.empty", b"")'`)
	if got := metadata(t, dir+"/f"); !strings.Contains(got, "user.empty") || !strings.Contains(got, accessACL) || strings.Contains(got, "user.origin") {
		t.Errorf("f has %s\n%s", got, o.text)
	}
	if got := metadata(t, dir+"/copy"); !strings.Contains(got, "user.origin") {
		t.Errorf("the copy has %s", got)
	}
	b.undoSet(o.staged.Set)
	wantMetadata(t, dir+"/f", before)
}

func TestPrivilegesAreNotCarriedOver(t *testing.T) {
	dir := tree(t, t.TempDir(), map[string]string{"edited": "x", "moved": "y"})
	bindService := append([]byte{1, 0, 0, 2, 0, 4}, make([]byte, 14)...)
	for _, name := range []string{"/edited", "/moved"} {
		must(t, os.Chmod(dir+name, fs.ModeSetuid|fs.ModeSetgid|0o755))
		_ = unix.Setxattr(dir+name, "security.capability", bindService, 0) // only root can
	}
	open(t, project(dir), sandbox.Config{}).ok("echo >> edited; mv moved new")
	for _, name := range []string{"/edited", "/new"} {
		if _, err := unix.Getxattr(dir+name, "security.capability", nil); err == nil || statOf(t, dir+name).Mode != unix.S_IFREG|0o755 {
			t.Errorf("%s has %s, and reading its capabilities gives %v", name, metadata(t, dir+name), err)
		}
	}
}

func TestNewFilesAreMadeAsOnTheHost(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077))
	dir := t.TempDir()
	for _, name := range []string{"/shared", "/shared/private"} {
		must(t, os.Mkdir(dir+name, 0o700))
	}
	decorate(t, dir+"/shared")
	b := open(t, project(dir), sandbox.Config{})
	for _, folder := range []string{"", "/shared", "/shared/private"} {
		must(t, os.Mkdir(dir+folder+"/host", 0o777))
		must(t, os.WriteFile(dir+folder+"/host/f", nil, 0o666))
		b.write("/ws"+folder+"/tool/f", "x")
		b.ok("cd /ws" + folder + "; mkdir command; echo > command/f")
		for _, route := range []string{"/tool", "/command"} {
			wantMetadata(t, dir+folder+route, metadata(t, dir+folder+"/host"))
			wantMetadata(t, dir+folder+route+"/f", metadata(t, dir+folder+"/host/f"))
		}
	}
}

func TestHolesStay(t *testing.T) {
	dir := tree(t, t.TempDir(), map[string]string{"huge": "start"})
	must(t, os.Truncate(dir+"/huge", 4<<40)) // more than the disk holds
	b := open(t, project(dir), sandbox.Config{})
	wantSparse := func(size int64) {
		t.Helper()
		if stat := statOf(t, dir+"/f"); stat.Size != size || stat.Blocks > 64 {
			t.Errorf("the file has %d bytes in %d blocks", stat.Size, stat.Blocks)
		}
	}
	b.ok("echo start > f; truncate -s 4M f")
	wantSparse(4 << 20)
	appended := b.try("printf end >> f")
	wantSparse(4<<20 + 3)
	b.undoSet(appended.staged.Set)
	wantSparse(4 << 20)
	b.want("head -qc5 huge f; stat -c %s huge; test $(du -kc huge f | tail -1 | cut -f1) -lt 64", "startstart4398046511104")
}

func TestMakeAgreesWithTheHost(t *testing.T) {
	testenv.Program(t, "make")
	dir := tree(t, t.TempDir(), map[string]string{"Makefile": "out: in\n\tcp in out\n", "in": "1"})
	b := open(t, project(dir), sandbox.Config{})
	makes := func(args ...string) bool {
		return exec.CommandContext(t.Context(), "make", append(args, "-C", dir)...).Run() == nil
	}
	b.ok("make; sleep 0.02; echo 2 > in")
	if makes("-q") {
		t.Error("a stale target looks fresh")
	}
	edit := b.try("echo 3 > in")
	if !makes() || !makes("-q") {
		t.Error("the target cannot be brought up to date")
	}
	time.Sleep(20 * time.Millisecond)
	if b.undoSet(edit.staged.Set); makes("-q") {
		t.Error("the target looks fresh after its source's edit was undone")
	}
}

func TestTouches(t *testing.T) {
	testenv.SkipIfShort(t, "starts many sandboxes")
	for _, test := range []struct {
		line, file    string
		held, applied bool
	}{
		{line: "touch free", file: "free", applied: true},
		{line: "touch -d @0 free", file: "free", applied: true},
		{line: "touch asks", file: "asks"},
		{line: "touch -d @5 asks", file: "asks", held: true, applied: true},
		{line: "touch asks; echo > asks2", file: "asks", held: true, applied: true},
		{line: "touch -d @5 denied; rm free", file: "denied"},
	} {
		t.Run(test.line, func(t *testing.T) {
			dir := tree(t, t.TempDir(), map[string]string{"free": "1", "asks": "2", "denied": "3"})
			name := dir + "/" + test.file
			must(t, os.Chtimes(name, longAgo, longAgo))
			inode := statOf(t, name).Ino
			b := open(t, project(dir, rule(policy.Interrupt, policy.Write, "/ws/asks*"), rule(policy.Deny, policy.Write, "/ws/denied")), eitherLayout())
			o := b.try(test.line)
			if test.held {
				b.approve(o)
			} else if o.staged.Verdict.Mode != policy.Allow || o.err != nil {
				t.Fatalf("got %+v, %v", o.staged, o.err)
			}
			now := modified(t, name)
			if now.Equal(longAgo) == test.applied || strings.Contains(o.text, "old times") == test.applied || statOf(t, name).Ino != inode {
				t.Errorf("the time is %v, and the inode went from %d to %d\n%s", now, inode, statOf(t, name).Ino, o.text)
			}
			b.want("stat -c %.9Y "+test.file, fmt.Sprintf("%d.%09d", now.Unix(), now.Nanosecond()))
			if b.undoSet(o.staged.Set); !modified(t, name).Equal(longAgo) {
				t.Errorf("after the undo the time is %v", modified(t, name))
			}
		})
	}
}

func TestHalfAMoveIsRefused(t *testing.T) {
	testenv.SkipIfShort(t, "starts many sandboxes")
	files := map[string]string{"thesis": "years of work", "empty": "", "d/f": "notes"}
	for line, refused := range map[string]bool{
		"mv thesis /tmp/": true, "mv thesis /tmp/other": true, "mv d /tmp/": true, "mv empty /tmp/": true,
		"mv thesis ~/other": true, "mv d $TMPDIR": true, "mv thesis /dev/shm": true, "echo >> thesis; mv thesis ~": true,
		"mkdir build; mv thesis build/x; echo >> build/x": true, "mkdir build; cp thesis build; rm thesis": true,
		"cp thesis /tmp/; mv thesis paper": false, "mv thesis ~; mv ~/thesis paper": false,
		"echo x | tee /tmp/x ~/x; touch ~/y; rm thesis empty": false,
	} {
		t.Run(line, func(t *testing.T) {
			dir := tree(t, t.TempDir(), files)
			cfg := eitherLayout()
			if strings.Contains(line, "/dev/shm") {
				cfg = withMounts // no other tier has one of its own
			}
			cfg.Scratch, cfg.CacheDir = []string{"/ws/build/**"}, t.TempDir()
			o := open(t, project(dir, rule(policy.Allow, both, "/ws/**"), rule(policy.Deny, both, "/**")), cfg).try(line)
			if o.err != nil || o.code != 0 || (o.staged.Verdict.Mode == policy.Deny) != refused || maps.Equal(contents(t, dir), files) != refused {
				t.Errorf("got %+v, %v, and the folder holds %v\n%s", o.staged, o.err, contents(t, dir), o.text)
			}
		})
	}
}

func TestTheUserWorksDuringACommand(t *testing.T) {
	testenv.SkipIfShort(t, "starts many sandboxes")
	for name, test := range map[string]struct {
		command, user string
		conflict      bool
		want          map[string]string
	}{
		"swapping the folder":         {"printf + >> d/f", "mv d old; mv e d", true, map[string]string{"a": "a", "old/f": "d", "d/f": "e"}},
		"saving beside a move":        {"mv a b", "printf new > t; mv t c", false, map[string]string{"b": "a", "c": "new", "d/f": "d", "e/f": "e"}},
		"touching a changed file":     {"printf + >> a", "touch a", false, map[string]string{"a": "a+", "d/f": "d", "e/f": "e"}},
		"touching in a moved folder":  {"mv d c", "touch d/f", false, map[string]string{"a": "a", "c/f": "d", "e/f": "e"}},
		"saving with the former time": {"printf + >> a", "cp -p a t; printf b > a; touch -r t a; rm t", true, map[string]string{"a": "b", "d/f": "d", "e/f": "e"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir, signals := tree(t, t.TempDir(), map[string]string{"a": "a", "d/f": "d", "e/f": "e"}), t.TempDir()
			b := open(t, project(dir), sandbox.Config{Isolation: eitherLayout().Isolation, Expose: []string{signals}})
			o := b.during(t.Context(), test.command+"; "+pause(signals), func() {
				defer resume(signals)
				user := exec.CommandContext(t.Context(), "sh", "-c", test.user)
				if user.Dir = dir; user.Run() != nil {
					t.Error("the user's command failed")
				}
			})
			if got := contents(t, dir); (o.err != nil) != test.conflict || !maps.Equal(got, test.want) {
				t.Errorf("got %v, and the folder holds %v", o.err, got)
			}
		})
	}
}
