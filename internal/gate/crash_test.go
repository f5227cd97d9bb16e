//go:build unix

package gate_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// mixedChanges makes every kind of change to mixedBefore.
var (
	mixedBefore  = tree{"a": "old", "b/c/d": "deleted", "f": "file", "g/h": "inside", "l": "-> a"}
	mixedChanges = tree{
		"/ws/a": "edited", "/ws/b": "", "/ws/e/e/e": "made", "/ws/f": "/", "/ws/f/f": "in a former file",
		"/ws/g": "a former folder", "/ws/l": "-> g", "/ws/z": "last",
	}
)

// folderBlobs stores blobs in a folder, so that they outlive the process. It
// calls tick before each open and halfway through each read.
type folderBlobs struct {
	dir  string
	tick func()
}

func (b folderBlobs) Put(_ context.Context, content io.Reader) (string, int64, error) {
	data, err := io.ReadAll(content)
	hash := storage.Hash(data)
	return hash, int64(len(data)), errors.Join(err, os.WriteFile(filepath.Join(b.dir, hash), data, 0o600))
}

func (b folderBlobs) Open(_ context.Context, hash string) (io.ReadCloser, error) {
	b.tick()
	data, err := os.ReadFile(filepath.Join(b.dir, hash))
	half := len(data) / 2
	return io.NopCloser(io.MultiReader(bytes.NewReader(data[:half]), ticker(b.tick), bytes.NewReader(data[half:]))), err
}

type ticker func()

func (t ticker) Read([]byte) (int, error) { t(); return 0, io.EOF }

func openAt(t *testing.T, top string, tick func()) fixture {
	g, err := gate.New(gate.Config{Mounts: []backend.Mount{onDisk("/ws", top+"/ws")}})
	must(t, err)
	w, err := g.Open(t.Context(), gate.Session{Blobs: folderBlobs{top + "/blobs", tick}})
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return fixture{&gatetest.Workspace{Workspace: w}, t, top + "/ws"}
}

func TestAProcessKilledAtAnyStageOfApplyRecovers(t *testing.T) {
	if top := os.Getenv("CRASH_IN"); top != "" {
		applyAndDie(t, top)
		return
	}
	whole := newFixture(t, mixedBefore)
	before := snapshot(t, whole.dir)
	must(t, whole.apply(whole.stage(mixedChanges)))
	after := snapshot(t, whole.dir)

	recovered := 0
	for stage := 1; ; stage++ {
		top := tree{"blobs": "/"}.create(t, t.TempDir())
		mixedBefore.create(t, top+"/ws")
		r := openAt(t, top, func() {})
		set := r.stage(mixedChanges).Set
		encoded, err := json.Marshal(set)
		must(t, errors.Join(err, os.WriteFile(top+"/set", encoded, 0o600)))

		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "CRASH_IN="+top, "CRASH_AT="+strconv.Itoa(stage))
		output, err := child.CombinedOutput()
		if err == nil {
			wantSnapshot(t, r.dir, after)
			break
		} else if child.ProcessState.Exited() {
			t.Fatalf("stage %d: %v\n%s", stage, err, output)
		}
		if _, err := os.Stat(top + "/intent"); err != nil {
			wantSnapshot(t, r.dir, before)
			continue
		}
		recovered++
		// Recovery can be interrupted too, so it must be safe to repeat.
		var first os.FileInfo
		for range 2 {
			reported := 0
			recovery, err := r.Recover(t.Context(), set, hooks{
				intend:  func() error { return errors.New("intended again") },
				applied: func(files []workspace.Change) error { reported = len(files); return nil },
			})
			if err != nil || recovery.Left != nil || reported != set.Len() {
				t.Fatalf("stage %d: recovered %d of %d, but for %v: %v", stage, reported, set.Len(), recovery.Left, err)
			}
			wantSnapshot(t, r.dir, after)
			info, err := os.Stat(r.dir + "/a")
			if must(t, err); first != nil && !os.SameFile(first, info) {
				t.Fatalf("stage %d: a file was written twice", stage)
			}
			first = info
		}
	}
	if recovered < 14 {
		t.Errorf("only %d stages needed recovery", recovered)
	}
}

func applyAndDie(t *testing.T, top string) {
	left, err := strconv.Atoi(os.Getenv("CRASH_AT"))
	must(t, err)
	tick := func() {
		if left--; left == 0 {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}
	var set workspace.ChangeSet
	encoded, err := os.ReadFile(top + "/set")
	must(t, errors.Join(err, json.Unmarshal(encoded, &set)))
	must(t, openAt(t, top, tick).Apply(t.Context(), set, true, hooks{
		intend:  func() error { tick(); defer tick(); return os.WriteFile(top+"/intent", nil, 0o600) },
		applied: func([]workspace.Change) error { tick(); return nil },
	}))
}

func TestRecoveryLeavesWhatMatchesNeitherSide(t *testing.T) {
	r := newFixture(t, mixedBefore)
	set := r.stage(mixedChanges).Set
	tree{"a": "a person's", "b/c/theirs": "x"}.create(t, r.dir)
	recovery, err := r.Recover(t.Context(), set, hooks{})
	if slices.Sort(recovery.Left); err != nil || !slices.Equal(recovery.Left, []string{"/ws/a", "/ws/b", "/ws/b/c"}) {
		t.Errorf("got %v, %v", recovery.Left, err)
	}
	r.wantContent("/ws/a", "a person's")
	r.wantContent("/ws/b/c/theirs", "x")
	r.wantContent("/ws/z", "last")
}
