//go:build unix

package mirror_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/executor/mirror/mirrortest"
)

// unreadable is a folder with one file that is listed, but cannot be opened.
type unreadable struct {
	*mirrortest.Folder
	path string
}

func (u unreadable) Open(ctx context.Context, p string) (io.ReadCloser, error) {
	if p == u.path {
		return nil, fs.ErrNotExist
	}
	return u.Folder.Open(ctx, p)
}

func (f *fixture) syncWithout(p string) mirror.Synced {
	f.t.Helper()
	synced, err := f.Sync(f.t.Context(), unreadable{f.source, p}, nil)
	must(f.t, err)
	return synced
}

func (f *fixture) mustCollect(apply bool) []string {
	f.t.Helper()
	paths, err := f.collect(apply)
	must(f.t, err)
	return paths
}

func wantConflict(t *testing.T, err error, path string) {
	t.Helper()
	if conflict, ok := errors.AsType[*mirror.ConflictError](err); !ok || conflict.Path != path {
		t.Errorf("got %v, want a conflict at %s", err, path)
	}
}

func TestChangesBetweenCommandsAreUndone(t *testing.T) {
	f := newFixture(t, "d/a", "d/b")
	want := f.contents(f.source.Dir)
	must(t, os.Remove(f.Dir()+"/d/a"))
	f.write(f.Dir()+"/d/b", "edited")
	f.write(f.Dir()+"/new", "new")
	f.sync()
	f.wantEqual("the mirror", want, f.Dir())
	if paths := f.mustCollect(true); paths != nil {
		t.Errorf("%q were reported, although no command ran", paths)
	}
}

func TestRemovingAFolderSparesFilesThatWereNeverMirrored(t *testing.T) {
	for name, move := range map[string]func(*fixture){
		"it could not be opened": func(f *fixture) {
			f.syncWithout("/ws/d/new")
			must(t, os.Rename(f.Dir()+"/d", f.Dir()+"/e"))
		},
		"a job moved the folder first": func(f *fixture) {
			f.SetShared(true)
			must(t, os.Rename(f.Dir()+"/d", f.Dir()+"/e"))
			f.sync()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "d/a")
			f.write(f.source.Dir+"/d/new", "theirs")
			move(f)
			_, err := f.collect(false)
			wantConflict(t, err, "/ws/d/new")
		})
	}
}

func TestEveryStagedRemovalIsCheckedForConflicts(t *testing.T) {
	for name, test := range map[string]struct {
		act   func(dir string) error
		other mirror.Disposition // for all but the removal of the file
	}{
		"its folder is left for later": {func(dir string) error { return os.RemoveAll(dir + "/d") }, mirror.Later},
		"a pipe took its place": {func(dir string) error {
			return errors.Join(os.RemoveAll(dir+"/d"), unix.Mkfifo(dir+"/d", 0o644))
		}, mirror.Drop},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "d/a")
			must(t, test.act(f.Dir()))
			f.write(f.source.Dir+"/d/a", "theirs")
			wantConflict(t, f.Changes(t.Context(), f.source, func(c mirror.Change) (mirror.Disposition, error) {
				if c.Path == "/ws/d/a" {
					return mirror.Staged, nil
				}
				return test.other, nil
			}), "/ws/d/a")
		})
	}
}

func TestWritingBelowWhatBecameAFileIsAConflict(t *testing.T) {
	f := newFixture(t, "d/e/a")
	f.write(f.Dir()+"/d/e/new", "ours")
	must(t, os.RemoveAll(f.source.Dir+"/d"))
	f.write(f.source.Dir+"/d", "theirs")
	_, err := f.collect(false)
	wantConflict(t, err, "/ws/d")
}

func TestAFileThatCannotBeOpenedLeavesTheMirror(t *testing.T) {
	f := newFixture(t, "a")
	f.write(f.source.Dir+"/a", "new")
	f.syncWithout("/ws/a")
	f.wantEqual("unreadable", nil, f.Dir())
	if paths := f.mustCollect(true); paths != nil {
		t.Errorf("%q were reported", paths)
	}
	f.sync()
	f.wantEqual("readable again", f.contents(f.source.Dir), f.Dir())
}

func TestAFileThatCannotBeOpenedDoesNotKeepResettingScratch(t *testing.T) {
	f := newFixture(t)
	f.write(f.source.Dir+"/build/locked", "x")
	f.syncWithout("/ws/build/locked")
	f.write(f.Dir()+"/build/out", "built")
	f.mustCollect(true)
	if reset := f.syncWithout("/ws/build/locked").Reset; reset != nil {
		t.Errorf("%q was reset", reset)
	}
}

func TestAJobCanRebuildAFolderBetweenCalls(t *testing.T) {
	clean := func(f *fixture) { must(t, os.RemoveAll(f.Dir()+"/out")) }
	build := func(f *fixture) { f.write(f.Dir()+"/out/a", "built") }
	f := newFixture(t, "out/a")
	f.SetShared(true)
	for _, step := range []func(*fixture){clean, build, clean, build} {
		step(f)
		want := f.contents(f.Dir())
		f.sync()
		f.mustCollect(true)
		f.wantEqual("the source", want, f.source.Dir)
	}
}

func TestARejectedRemovalIsUndoneAfterAJobRemakesTheFolder(t *testing.T) {
	f := newFixture(t, "d/a")
	f.SetShared(true)
	must(t, os.RemoveAll(f.Dir()+"/d"))
	f.mustCollect(false)
	must(t, os.Mkdir(f.Dir()+"/d", 0o755))
	f.sync()
	f.mustCollect(true)
	f.sync()
	f.wantEqual("restored", f.contents(f.source.Dir), f.Dir())
}

func TestAJobsFileNeverReplacesAFolderUnreported(t *testing.T) {
	f := newFixture(t, "d/a")
	f.SetShared(true)
	must(t, os.RemoveAll(f.Dir()+"/d"))
	f.mustCollect(false)
	f.write(f.Dir()+"/d", "ours")
	f.write(f.source.Dir+"/d/new", "theirs")
	f.sync()
	_, err := f.collect(false)
	wantConflict(t, err, "/ws/d")
}

func TestAJobThatKeepsWritingConflictsOnce(t *testing.T) {
	f := newFixture(t, "log")
	f.SetShared(true)
	log, err := os.OpenFile(f.Dir()+"/log", os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer log.Close()
	f.write(f.source.Dir+"/log", "theirs")
	call := func() error {
		_, err := log.WriteString("line")
		must(t, err)
		f.sync()
		_, err = f.collect(true)
		return err
	}
	wantConflict(t, call(), "/ws/log")
	must(t, call())
	f.wantEqual("after the conflict", f.contents(f.source.Dir), f.Dir())
}
