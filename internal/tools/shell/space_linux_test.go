package shell

import (
	"os"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/executor"
)

func TestOnlyIdleMirrorsAreRemoved(t *testing.T) {
	dir := tree(t, t.TempDir(), map[string]string{
		"audience-a/mirror-0/file": "busy", "audience-a/mirror-1/file": "idle", "audience-a/scratch/0/file": "old", "audience-a/cache/file": "cached",
		"audience-b/mirror-0/file": "idle", "audience-b/cache/file": "cached", "other/mirror-0/file": "not ours",
	})
	locked, err := executor.Lock(dir + "/audience-a/mirror-0")
	must(t, err)
	defer locked.Release()
	wantLeft := func(names ...string) {
		t.Helper()
		left := contents(t, dir)
		for _, name := range names {
			if left[name] == "" {
				t.Errorf("%s is gone: %v", name, left)
			}
		}
	}

	before := SpaceUsed(dir)
	planned, err := PruneMirrors(dir, true)
	must(t, err)
	pruned, err := PruneMirrors(dir, false)
	must(t, err)
	after := SpaceUsed(dir)
	if pruned != planned || pruned.InUse != 1 || pruned.Bytes == 0 || after != (Space{before.Mirrors - pruned.Bytes, before.BuildCaches}) || after.Mirrors != diskUsage(locked.Path) {
		t.Errorf("%+v became %+v after %+v, planned as %+v", before, after, pruned, planned)
	}
	wantLeft("audience-a/mirror-0/file", "audience-a/cache/file", "audience-b/cache/file", "other/mirror-0/file")

	old := time.Now().Add(-cacheLifetime - time.Hour)
	for _, name := range []string{"audience-a", "audience-b", "other"} {
		must(t, os.Chtimes(dir+"/"+name, old, old))
	}
	(&caches{dir: dir}).expire()
	wantLeft("audience-a/mirror-0/file", "audience-a/cache/file", "other/mirror-0/file")
	if _, err := os.Stat(dir + "/audience-b"); err == nil {
		t.Error("an unused key did not expire")
	}
}
