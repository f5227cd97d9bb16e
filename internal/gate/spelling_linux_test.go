package gate_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/casefs"
	"github.com/paddock/paddock/policy"
)

var lowerCase = tree{"a": "1", "d/f": "2", "z": "3"}

// stageUpperCase stages the renaming of a and d, and an edit of z.
func stageUpperCase(t *testing.T) (fixture, gate.Staged) {
	testenv.SkipIfShort(t, "mounts a file system")
	r := openFixture(t, lowerCase.create(t, casefs.Dir(t)), gate.Config{})
	v, ctx := r.view(), t.Context()
	must(t, errors.Join(
		v.StageWritten(ctx, "/ws/A", gate.Written{Mode: 0o644, Content: strings.NewReader("1")}), v.StageRemove(ctx, "/ws/a"),
		v.StageRemove(ctx, "/ws/d"), v.StageWritten(ctx, "/ws/D", gate.Written{Mode: fs.ModeDir | 0o755}), v.StageWritten(ctx, "/ws/D/f", gate.Written{Mode: 0o644, Content: strings.NewReader("2")}),
		v.Write(ctx, "/ws/Z", strings.NewReader("edited")),
	))
	staged, err := v.Finalize(ctx)
	must(t, err)
	return r, staged
}

func TestARollbackRestoresTheSpelling(t *testing.T) {
	r, staged := stageUpperCase(t)
	save := func() error { return os.WriteFile(r.dir+"/z", []byte("a person's"), 0o644) }
	wantConflict(t, r.Apply(t.Context(), staged.Set, true, hooks{intend: save}), "/ws/z")
	wantSnapshot(t, r.dir, snapshot(t, tree{"a": "1", "d/f": "2", "z": "a person's"}.create(t, t.TempDir())))
}

func TestRecoveryFinishesANewSpelling(t *testing.T) {
	for name, crashed := range map[string]tree{
		"before":  lowerCase,
		"between": {"z": "3"},
		"halfway": {"A": "1", "z": "3"},
		"after":   {"A": "1", "D/f": "2", "z": "edited"},
	} {
		t.Run(name, func(t *testing.T) {
			r, staged := stageUpperCase(t)
			must(t, errors.Join(os.Remove(r.dir+"/a"), os.RemoveAll(r.dir+"/d")))
			crashed.create(t, r.dir)
			for range 2 {
				if recovery, err := r.Recover(t.Context(), staged.Set, hooks{}); err != nil || recovery.Left != nil {
					t.Fatalf("got %v, %v", recovery, err)
				}
				wantSnapshot(t, r.dir, snapshot(t, tree{"A": "1", "D/f": "2", "z": "edited"}.create(t, t.TempDir())))
			}
		})
	}
}

func TestGitsProgramsAreHeldByEverySpelling(t *testing.T) {
	r := newFixture(t, nil)
	r.wantMode(write, policy.Interrupt, "/ws/.GIT/Hooks/pre-commit", "/ws/.git/hook\u017f/pre-commit", "/ws/.git/con\ufb01g")
}
