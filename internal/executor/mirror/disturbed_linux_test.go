package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/executor/mirror/mirrortest"
)

var errInjected = errors.New("injected")

// failing is a folder that fails after some number of calls.
type failing struct {
	*mirrortest.Folder
	calls atomic.Int64
}

func (f *failing) List(ctx context.Context, dir string) ([]mirror.Entry, error) {
	if f.calls.Add(-1) < 0 {
		return nil, errInjected
	}
	return f.Folder.List(ctx, dir)
}

func (f *failing) Open(ctx context.Context, p string) (io.ReadCloser, error) {
	if f.calls.Add(-1) < 0 {
		return nil, errInjected
	}
	return f.Folder.Open(ctx, p)
}

// A job and a user work at once, while syncs fail and inotify comes and goes.
func TestNoFileIsLostThatTheMirrorNeverHeld(t *testing.T) {
	rounds := 300
	if testing.Short() {
		rounds = 60
	}
	f, random := newFixture(t), rand.New(rand.NewPCG(3, 4))
	f.lenient = true
	held := map[string]bool{}
	remember := func() {
		for name, content := range f.contents(f.Dir()) {
			held[name+content] = true
		}
	}
	for round := range rounds {
		f.SetShared(true)
		if random.IntN(3) == 0 {
			scramble(random, f.source.Dir, false)
		}
		// The content is unique, so the mirror can have it only from a sync.
		_ = os.WriteFile(fmt.Sprintf("%s/%c/%c", f.source.Dir, 'a'+random.IntN(3), 'a'+random.IntN(4)), fmt.Append(nil, "user ", round), 0o644)
		scramble(random, f.Dir(), false)
		if random.IntN(4) == 0 {
			source := &failing{Folder: f.source}
			source.calls.Store(random.Int64N(8))
			if _, err := f.Sync(t.Context(), source, nil); !errors.Is(err, errInjected) {
				must(t, err)
			}
		}
		f.sync()
		remember()
		scramble(random, f.Dir(), false)
		remember()
		before := f.contents(f.source.Dir)
		if _, err := f.collect(random.IntN(4) > 0); !errors.As(err, new(*mirror.ConflictError)) {
			must(t, err)
		}
		after := f.contents(f.source.Dir)
		for name, content := range before {
			if strings.Contains(content, "user") && after[name] != content && !held[name+content] {
				t.Fatalf("round %d: %s held %q, and now holds %q", round, name, content, after[name])
			}
		}
		if random.IntN(4) > 0 {
			continue
		}
		f.SetShared(random.IntN(2) == 0)
		f.sync()
		f.wantEqual(fmt.Sprint("at rest in round ", round), f.contents(f.source.Dir), f.Dir())
		remember()
		if random.IntN(3) == 0 {
			must(t, f.Close())
			if f.open(); random.IntN(3) == 0 {
				f.StopWatching()
				must(t, f.Discard(false))
			}
		}
	}
}

func TestAMoveIsFoundAfterEventsWereLost(t *testing.T) {
	f := newFixture(t, "a/file", "a/gone", "z/deep/other")
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	events, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	must(t, err)
	info, err := os.Stat(f.Dir() + "/a")
	must(t, err)
	for i := range events { // the kernel merges events that repeat, so two folders take turns
		must(t, os.Chmod(f.Dir()+[]string{"/a", "/z"}[i%2], info.Mode()))
	}
	must(t, errors.Join(os.Rename(f.Dir()+"/a/file", f.Dir()+"/z/deep/other"), os.RemoveAll(f.Dir()+"/a")))

	var from string
	must(t, f.Changes(t.Context(), f.source, func(c mirror.Change) (mirror.Disposition, error) {
		if c.Path == "/ws/z/deep/other" {
			from = c.From
		}
		return mirror.Staged, nil
	}))
	if from != "/ws/a/file" {
		t.Errorf("the file was moved from %q", from)
	}
	f.sync()
	f.wantEqual("after a removal that was not applied", f.contents(f.source.Dir), f.Dir())
}
