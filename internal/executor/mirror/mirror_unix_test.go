//go:build unix

package mirror_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/executor/mirror/mirrortest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a folder and its mirror, in which /ws/build is scratch space.
type fixture struct {
	*mirror.Tree
	t      *testing.T
	home   string
	source *mirrortest.Folder
	// lenient applies changes as the gate does: it makes missing folders, puts a
	// folder in a file's place, and removes a folder with its entries.
	lenient bool
}

func newFixture(t *testing.T, files ...string) *fixture {
	f := &fixture{t: t, home: t.TempDir(), source: &mirrortest.Folder{Dir: t.TempDir(), Mount: "/ws"}}
	for _, name := range files {
		f.write(f.source.Dir+"/"+name, name)
	}
	f.open()
	t.Cleanup(func() { must(t, f.Close()) })
	f.sync()
	return f
}

func (f *fixture) open() {
	var err error
	f.Tree, err = mirror.Open(f.home, "/ws", func(p string) string {
		if strings.HasPrefix(p+"/", "/ws/build/") {
			return "/ws/build"
		}
		return ""
	})
	must(f.t, err)
}

func (f *fixture) write(name, content string) {
	must(f.t, os.MkdirAll(name[:strings.LastIndex(name, "/")], 0o755))
	must(f.t, os.WriteFile(name, []byte(content), 0o644))
}

func (f *fixture) sync() mirror.Synced {
	f.t.Helper()
	synced, err := f.Sync(f.t.Context(), f.source, nil)
	must(f.t, err)
	return synced
}

// collect takes the changes, and makes them in the source if apply is set.
func (f *fixture) collect(apply bool) (paths []string, err error) {
	var steps []func() error
	err = f.Changes(f.t.Context(), f.source, func(c mirror.Change) (mirror.Disposition, error) {
		if strings.HasPrefix(c.Path, "/ws/build") {
			return mirror.Scratch, nil
		}
		step, err := f.source.Prepare(c)
		if name := f.source.Host(c.Path); f.lenient && c.Removed {
			step = func() error { return os.RemoveAll(name) }
		} else if f.lenient {
			steps = append(steps, func() error {
				_ = unix.Unlink(name)
				return os.MkdirAll(filepath.Dir(name), 0o755)
			})
		}
		steps, paths = append(steps, step), append(paths, c.Path)
		return mirror.Staged, err
	})
	for _, step := range steps {
		if apply && err == nil {
			must(f.t, step())
		}
	}
	return paths, err
}

func (f *fixture) contents(dir string) map[string]string {
	all, err := mirrortest.Contents(dir)
	must(f.t, err)
	return all
}

func (f *fixture) wantEqual(when string, want map[string]string, dir string) {
	f.t.Helper()
	if got := f.contents(dir); !maps.Equal(got, want) {
		f.t.Fatalf("%s:\ngot  %q\nwant %q", when, got, want)
	}
}

// scramble makes a few random changes below dir. Many of them are expected to fail.
func scramble(random *rand.Rand, dir string, hardLinks bool) {
	pick := func() string {
		name := dir
		for range 1 + random.IntN(3) {
			name += "/" + string(rune('a'+random.IntN(3)))
		}
		return name
	}
	for range 1 + random.IntN(5) {
		switch name := pick(); random.IntN(10) {
		case 0, 1:
			_ = os.MkdirAll(name, 0o755)
		case 2, 3, 4:
			_ = os.WriteFile(name, fmt.Append(nil, random.IntN(10)), 0o644)
		case 5:
			_ = os.RemoveAll(name)
		case 6:
			_ = unix.Rename(name, pick())
		case 7:
			_ = os.Chmod(name, os.FileMode(0o700|random.IntN(8)))
		case 8:
			_ = os.Symlink(fmt.Sprint("/none/", random.IntN(10)), name)
		case 9:
			if hardLinks {
				_ = os.Link(name, pick())
			}
		}
	}
}

func TestChangesAndSyncsKeepBothSidesEqual(t *testing.T) {
	rounds := 1500
	if testing.Short() {
		rounds = 150
	}
	f, random := newFixture(t), rand.New(rand.NewPCG(1, 2))
	for round := range rounds {
		if round%20 == 0 { // hard links in the mirror tie files together, which the source cannot follow
			must(t, mirror.Empty(f.source.Dir))
			f.sync()
		}
		scramble(random, f.source.Dir, false)
		f.SetShared(random.IntN(4) == 0 && round%20 < 10)
		f.sync()
		before := f.contents(f.source.Dir)
		f.wantEqual(fmt.Sprint("synced in round ", round), before, f.Dir())

		scramble(random, f.Dir(), round%20 >= 10)
		left := f.contents(f.Dir())
		switch random.IntN(6) {
		case 0:
			must(t, f.Discard(false))
		case 1:
			_, err := f.collect(false)
			must(t, err)
		case 2:
			must(t, f.Close())
			f.open()
		default:
			_, err := f.collect(true)
			must(t, err)
			before = left
		}
		f.wantEqual(fmt.Sprint("collected in round ", round), before, f.source.Dir)
	}
}

func TestWritesThatHideTheirTimeAreFound(t *testing.T) {
	for name, write := range map[string]func(*fixture, string){
		"time restored": func(f *fixture, name string) {
			info, err := os.Stat(name)
			must(t, err)
			f.write(name, "b/A")
			must(t, os.Chtimes(name, time.Time{}, info.ModTime()))
		},
		"mapped": func(_ *fixture, name string) {
			file, err := os.OpenFile(name, os.O_RDWR, 0)
			must(t, err)
			defer file.Close()
			data, err := unix.Mmap(int(file.Fd()), 0, 3, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
			must(t, err)
			data[2] -= 'a' - 'A'
			must(t, unix.Munmap(data))
		},
		"through a link that is gone": func(f *fixture, name string) {
			must(t, os.Link(name, f.Dir()+"/c/link"))
			f.write(f.Dir()+"/c/link", "b/A")
			must(t, os.Remove(f.Dir()+"/c/link"))
		},
	} {
		f := newFixture(t, "b/a", "c/a")
		write(f, f.Dir()+"/b/a")
		_, err := f.collect(true)
		if got, _ := os.ReadFile(f.source.Dir + "/b/a"); err != nil || string(got) != "b/A" {
			t.Errorf("%s: the source holds %q, %v", name, got, err)
		}
	}
}

func TestOnlyWhatChangedIsCopiedAgain(t *testing.T) {
	var files []string
	for i := range 100 {
		files = append(files, fmt.Sprint(i%10, "/", i))
	}
	f := newFixture(t, files...)
	crashed := f.Tree
	defer crashed.Close()
	f.write(f.source.Dir+"/0/0", "new")
	f.write(f.Dir()+"/1/1", "left by the crash")
	f.source.Opened.Store(0)
	f.open()
	f.sync()
	f.wantEqual("after a crash", f.contents(f.source.Dir), f.Dir())
	if opened := f.source.Opened.Load(); opened != 2 {
		t.Errorf("%d files were copied, want 2", opened)
	}

	must(t, f.Close())
	f.write(f.home+"/manifest", "damaged")
	f.open()
	f.sync()
	f.wantEqual("with a damaged manifest", f.contents(f.source.Dir), f.Dir())
}

func TestAFileChangedOnBothSidesIsAConflict(t *testing.T) {
	for name, test := range map[string]struct{ ours, theirs, path string }{
		"edited twice":              {"d/a", "d/a", "/ws/d/a"},
		"created twice":             {"new/a", "new/a", "/ws/new/a"},
		"added to a removed folder": {"", "d/new", "/ws/d/new"},
		"unrelated":                 {"d/a", "d/b", ""},
	} {
		f := newFixture(t, "d/a", "d/b")
		if test.ours == "" {
			must(t, os.RemoveAll(f.Dir()+"/d"))
		} else {
			f.write(f.Dir()+"/"+test.ours, "ours")
		}
		f.write(f.source.Dir+"/"+test.theirs, "theirs")
		var got string
		_, err := f.collect(true)
		if conflict, ok := errors.AsType[*mirror.ConflictError](err); ok {
			got = conflict.Path
		}
		if got != test.path {
			t.Errorf("%s: got %v", name, err)
		}
		f.sync()
		f.wantEqual(name, f.contents(f.source.Dir), f.Dir())
	}
}

func TestAJobsWritesAreNeverOverwritten(t *testing.T) {
	f := newFixture(t, "log", "d/a")
	f.SetShared(true)
	log, err := os.OpenFile(f.Dir()+"/log", os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer log.Close()
	for _, line := range []string{"1", "2", "3"} {
		_, err = log.WriteString(line)
		must(t, err)
		f.sync()
		_, err = f.collect(true)
		must(t, err)
	}
	if got, _ := os.ReadFile(f.source.Dir + "/log"); string(got) != "log123" {
		t.Errorf("a file that stayed open holds %q", got)
	}

	f.write(f.Dir()+"/d/a", "ours")
	must(t, os.RemoveAll(f.source.Dir+"/d"))
	f.sync()
	if got, _ := os.ReadFile(f.Dir() + "/d/a"); string(got) != "ours" {
		t.Errorf("an uncollected write became %q", got)
	}
	if _, err := f.collect(true); !errors.As(err, new(*mirror.ConflictError)) {
		t.Errorf("got %v, want a conflict", err)
	}
}

func TestScratchStaysUntilTheSourceChangesThere(t *testing.T) {
	f := newFixture(t, "build/real", "a")
	f.write(f.Dir()+"/build/out", "built")
	_, err := f.collect(true)
	must(t, err)
	want := f.contents(f.Dir())
	must(t, f.Close())
	f.open()
	if reset := f.sync().Reset; reset != nil {
		t.Errorf("%q was reset for no reason", reset)
	}
	f.wantEqual("reopened", want, f.Dir())

	f.write(f.source.Dir+"/build/real", "new")
	if reset := f.sync().Reset; fmt.Sprint(reset) != "[/ws/build]" {
		t.Errorf("reset %q", reset)
	}
	f.wantEqual("reset", f.contents(f.source.Dir), f.Dir())
}

func TestLinksInTheMirrorAreNotFollowed(t *testing.T) {
	f, outside := newFixture(t, "d/a"), t.TempDir()
	f.write(outside+"/a", "outside")
	want := f.contents(outside)
	f.SetShared(true)
	must(t, os.RemoveAll(f.Dir()+"/d"))
	must(t, os.Symlink(outside, f.Dir()+"/d"))
	f.write(f.source.Dir+"/d/a", "new")
	f.write(f.source.Dir+"/d/b", "new")
	f.sync()
	must(t, f.Discard(false))
	f.sync()
	f.wantEqual("outside", want, outside)
	f.wantEqual("restored", f.contents(f.source.Dir), f.Dir())
}

func TestAFullDiskIsReportedBeforeCopying(t *testing.T) {
	f := newFixture(t)
	f.write(f.source.Dir+"/data/big", strings.Repeat("x", 2<<20))
	f.write(f.source.Dir+"/small", "x")
	restore := mirror.SetFreeSpace(1 << 20)
	_, err := f.Sync(t.Context(), f.source, nil)
	restore()
	if !errors.As(err, new(*mirror.SpaceError)) || !strings.Contains(err.Error(), "are /ws/data (2 MiB)") || f.source.Opened.Load() > 0 {
		t.Errorf("got %v after opening %d files", err, f.source.Opened.Load())
	}
	f.sync()
	f.wantEqual("once there is room", f.contents(f.source.Dir), f.Dir())
}
