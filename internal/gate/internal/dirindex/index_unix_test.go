//go:build unix

package dirindex

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
)

func listed(d *Dir) (paths []string) {
	for _, e := range d.Entries {
		if paths = append(paths, path.Join(d.Path, e.Name)); e.Dir != nil {
			paths = append(paths, listed(e.Dir)...)
		}
	}
	return paths
}

func TestIndexFollowsTheDisk(t *testing.T) {
	for name, watched := range map[string]bool{"watched": true, "unwatched": false} {
		t.Run(name, func(t *testing.T) {
			dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
			x := New(dir, nil)
			if !watched {
				x.notify = -1
			}
			pick := func() string {
				name := dir
				for range 1 + random.IntN(3) {
					name += "/" + string(rune('a'+random.IntN(3)))
				}
				return name
			}
			steps := 500
			if testing.Short() {
				steps = 100
			}
			for step := range steps {
				for range 1 + random.IntN(4) { // many of these are expected to fail
					switch random.IntN(5) {
					case 0:
						_ = os.MkdirAll(pick(), 0o755)
					case 1:
						_ = os.WriteFile(pick(), nil, 0o644)
					case 2:
						_ = os.RemoveAll(pick())
					default:
						_ = os.Rename(pick(), pick())
					}
				}
				var want []string
				_ = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, _ error) error {
					want = append(want, name[len(dir):])
					return nil
				})
				if err := x.Refresh(); err != nil || !slices.Equal(listed(x.Root), want[1:]) {
					t.Fatalf("step %d: got %v, %v; want %v", step, listed(x.Root), err, want[1:])
				}
				if version := x.Version; x.Refresh() != nil || x.Version != version {
					t.Fatalf("step %d: the version moved with no change", step)
				}
			}
		})
	}
}

// A write through a hard link in a directory that is not watched can change a file anywhere.
func TestAnythingMayHaveChangedWithoutWatches(t *testing.T) {
	x := New(t.TempDir(), nil)
	x.notify = -1
	for range 3 {
		before := x.Clock
		if err := x.Refresh(); err != nil {
			t.Fatal(err)
		}
		if _, all := x.ChangedSince(before); !all {
			t.Fatalf("refresh %d rules out changes that it cannot see", x.Clock)
		}
	}
}

func TestBothWaysOfListingAgree(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.Mkdir(dir+"/dir", 0o755), os.WriteFile(dir+"/file", nil, 0o644), os.Symlink("dir", dir+"/link")); err != nil {
		t.Fatal(err)
	}
	want, err := New(dir, nil).read(&Dir{Path: "/"})
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	got, err := statEntries(file)
	if slices.SortFunc(got, byName); err != nil || len(got) != 3 || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
