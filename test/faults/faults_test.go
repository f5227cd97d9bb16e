//go:build unix

// Package faults_test checks that an apply is all or nothing. It generates change
// sets, undos and edits by the user, and makes each file operation fail in turn.
package faults_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/tool"
)

var (
	wantFaults = flag.Int("faults", 300, "inject at least this many faults")
	firstSeed  = flag.Uint64("seed", 1, "the seed of the first change set")
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryFaultLeavesAllOrNothing(t *testing.T) {
	if testing.Short() {
		*wantFaults = 1
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	injected, seed := 0, *firstSeed
	for ; injected < *wantFaults; seed++ {
		for _, fault := range []string{"full disk", "I/O error", "no descriptors", "kill", "user only"} {
			for at := 1; ; at++ {
				trial := trial{T: t, seed: seed, fault: fault, at: at}
				if trial.run(); !trial.struck {
					break
				}
				if fault != "user only" {
					injected++
				}
			}
		}
	}
	t.Logf("%d faults were injected into %d change sets", injected, seed-*firstSeed)
}

// A trial applies or undoes one change set, with one fault, and then recovers.
type trial struct {
	*testing.T
	seed  uint64
	fault string
	at    int // the operation at which the fault strikes

	dir     string
	db      *store.Store
	random  *rand.Rand
	noSwap  bool // the file system cannot exchange names
	edit    edit
	editAt  int
	armed   bool
	ops     int
	struck  bool
	cleared bool // the fault is over
	killed  atomic.Bool
}

// hook is called before each file operation.
func (t *trial) hook(op string) error {
	if op == "exchange" && t.noSwap {
		return errors.ErrUnsupported
	} else if !t.armed {
		return nil
	}
	if t.ops++; t.ops == t.editAt {
		t.edit.make(t, t.random, t.dir)
	}
	if t.cleared || t.ops < t.at {
		return nil
	}
	first := !t.struck
	switch t.struck = true; {
	case t.fault == "full disk" && (op == "create" || op == "write" || first && op == "move"):
		return syscall.ENOSPC
	case t.fault == "I/O error" && first:
		return syscall.EIO
	case t.fault == "no descriptors":
		return syscall.EMFILE
	case t.fault == "kill":
		t.killed.Store(true)
		return errors.New("killed")
	}
	return nil
}

// agent returns a new agent, as a new process would have. Its tool calls change.
func (t *trial) agent(change func(context.Context) error, steps ...script.Step) *paddock.Agent {
	agent, err := paddock.New(paddock.Config{
		Store: t.db, Mounts: []backend.Mount{{Path: "/ws", Backend: backend.Disk(t.dir)}},
		Model: model{script.New(steps...), len(steps) == 0},
		Tools: []tool.Tool{tool.Func("change", "Changes files.", func(ctx context.Context, _ struct{}) (string, error) {
			return "changed", change(ctx)
		})},
	})
	must(t, err)
	return agent
}

// A model plays a script, or else has nothing more to do.
type model struct {
	llm.Model
	idle bool
}

func (m model) Generate(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
	if m.idle {
		return &llm.Message{Parts: []llm.Part{llm.Text("done")}}, nil
	}
	return m.Model.Generate(ctx, req, emit)
}

func (t *trial) prompt(agent *paddock.Agent) error {
	defer agent.Close()
	run, err := agent.Start(t.Context(), paddock.Request{Thread: "t", Prompt: "go"})
	if err == nil {
		_, err = run.Wait()
	}
	return err
}

func (t *trial) run() {
	shape := rand.New(rand.NewPCG(t.seed, 0))
	from := tree{}.mutated(shape, 10)
	to := from.mutated(shape, 2+shape.IntN(5))
	if maps.Equal(from, to) {
		return
	}
	undo := t.seed%2 == 0
	t.noSwap = t.seed%3 == 0
	t.random = rand.New(rand.NewPCG(t.seed, uint64(t.at*100+len(t.fault))))
	t.edit.kind = pick(t.random, "none", "overwrite", "rename over", "create", "chmod", "delete")
	if t.editAt = 1 + t.random.IntN(2*t.at+10); t.fault == "user only" {
		t.editAt = t.at
	}

	var err error
	t.dir, err = os.MkdirTemp("", "faults") //nolint:usetesting // removed after each trial
	must(t, err)
	defer os.RemoveAll(t.dir)
	from.create(t, t.dir)
	t.db = (*store.Store)(storage.NewHandle(mortalDB{handle.DB(store.Memory()), &t.killed}))
	hook := t.hook
	diskfs.Hook.Store(&hook)
	defer diskfs.Hook.Store(nil)

	action := "change"
	err = t.prompt(t.agent(func(ctx context.Context) error {
		defer func() { t.armed = !undo }()
		return stage(ctx, from, to)
	}, script.Step{Calls: []script.Call{{Name: "change"}}}, script.Step{Text: "done"}))
	if undo {
		must(t, err)
		agent := t.agent(nil)
		action, from, to, t.armed = "undo", to, from, true
		_, err = agent.Undo(t.Context(), "t", "")
		must(t, agent.Close())
	}
	if t.fault == "full disk" && t.random.IntN(2) == 0 {
		_ = t.prompt(t.agent(nil)) // the disk is still full
	}
	if t.killed.Swap(false) && t.random.IntN(3) == 0 { // recovery is killed too
		t.at = t.ops + 1 + t.random.IntN(40)
		_ = t.prompt(t.agent(nil))
		t.killed.Store(false)
	}
	t.cleared = true
	must(t, t.prompt(t.agent(nil)))
	t.armed = false

	if problem, got := t.judge(action, from, to), readTree(t, t.dir); problem != "" {
		t.Fatalf("seed %d, %s with %s at operation %d, edit %+v at %d: %s\nerror: %v\nfrom %v\nto   %v\ngot  %v",
			t.seed, action, t.fault, t.at, t.edit, t.editAt, problem, err, from, to, got)
	}
}

// A mortalDB stores nothing for a process that has been killed. Its file operations
// all fail too, so nothing that it does from then on has any effect.
type mortalDB struct {
	storage.DB
	killed *atomic.Bool
}

func (db mortalDB) Commit(ctx context.Context, lease *storage.Lease, batch *storage.Batch) error {
	if db.killed.Load() {
		return storage.ErrUnavailable
	}
	return db.DB.Commit(ctx, lease, batch)
}

// judge says what is wrong with the outcome, if anything.
func (t *trial) judge(action string, from, to tree) string {
	got, applied := readTree(t, t.dir), 0
	for record, err := range audit.Read(t.Context(), t.db, audit.Query{Thread: "t"}) {
		must(t, err)
		if record.Tool == action && record.Event != audit.Intent && record.Outcome == "ok" && record.Changes != nil {
			applied++
		}
	}
	report, err := audit.Verify(t.Context(), t.db, "")
	must(t, err)
	before, after := maps.Equal(t.edit.around(got), t.edit.around(from)), maps.Equal(t.edit.around(got), t.edit.around(to))
	switch {
	case !t.edit.survives(got, from, to):
		return "the user's edit is lost"
	case !before && !after:
		return "the tree is neither wholly before nor wholly after"
	case !report.OK():
		return fmt.Sprint("the audit log does not verify: ", report)
	case (applied != 0 || !before) && (applied != 1 || !after):
		return fmt.Sprintf("the audit log has the set applied %d times, which the disk contradicts", applied)
	case !t.struck && t.edit.name == "" && !after:
		return "nothing was in the way, and the set was not applied"
	}
	return ""
}
