package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/store"
)

// A snapshotDB counts the entries that are read, and passes snapshots through alter.
type snapshotDB struct {
	storage.DB
	alter func([]byte) []byte
	read  int
}

func (db *snapshotDB) Snapshot(ctx context.Context, id string) ([]byte, error) {
	data, err := db.DB.Snapshot(ctx, id)
	if err == nil && db.alter != nil {
		data = db.alter(slices.Clone(data))
	}
	return data, err
}

func (db *snapshotDB) Entries(ctx context.Context, id string, after int64) iter.Seq2[storage.Entry, error] {
	return func(yield func(storage.Entry, error) bool) {
		for entry, err := range db.DB.Entries(ctx, id, after) {
			if db.read++; !yield(entry, err) {
				return
			}
		}
	}
}

// A longThread's model makes the calls that a prompt queues, one in each reply.
type longThread struct {
	*fixture
	dir      string
	db       *snapshotDB
	queue    []script.Call
	calls    int
	requests []string
}

// fillsTheWindow is reported to use so many tokens that the next step needs a summary.
var fillsTheWindow = script.Call{Name: "ls", Args: args{"path": "/ws/skills"}}

var randomID = regexp.MustCompile(`[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}`)

func newLongThread(t *testing.T, base *store.Store, alter func([]byte) []byte) *longThread {
	l := &longThread{db: &snapshotDB{DB: handle.DB(base), alter: alter}}
	var mounts []backend.Mount
	l.dir, mounts = disk(t, map[string]string{"skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies.\n---\nTidy up.\n"})
	l.fixture = newFixture(t, paddock.Config{
		Store: (*store.Store)(storage.NewHandle(l.db)), Mounts: mounts, Skills: []string{"/ws/skills"}, Permissions: reportsNeedApproval,
		Model: modelFunc{1 << 20, l.generate}, Limits: paddock.Limits{Repeats: 100},
	})
	return l
}

func (l *longThread) generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
	data, err := json.Marshal(req.Messages)
	l.requests = append(l.requests, randomID.ReplaceAllString(string(data), "ID"))
	if len(req.Tools) == 0 || len(l.queue) == 0 {
		return say("<done> & dusted"), err
	}
	reply := calling(l.queue[0])
	if l.queue[0].Name == fillsTheWindow.Name {
		reply.Usage.Input = 1 << 20
	}
	l.queue, l.calls = l.queue[1:], l.calls+1
	reply.Calls[0].ID = fmt.Sprint("c", l.calls%150) // a model may repeat an id
	return reply, err
}

// turn makes some calls in a new agent, and returns how many entries it read first.
func (l *longThread) turn(req paddock.Request, calls ...script.Call) (read int) {
	l.Helper()
	l.queue, l.db.read = calls, 0
	run := l.start(req)
	result, err := run.Wait()
	check(l, err)
	read = l.db.read
	for result.Interrupt != nil {
		run, err := l.agent().Resume(l.Context(), paddock.Answer{
			Thread: threadID, Interrupt: result.Interrupt.ID, Decisions: []paddock.Decision{{Type: paddock.Approve, Remember: true}},
		})
		check(l, err)
		result, err = run.Wait()
		check(l, err)
		l.requests = append(l.requests, "asked")
	}
	l.requests = append(l.requests, fmt.Sprint(result.Text, result.Checkpoint, result.ThreadCost))
	return read
}

// fill makes the thread long, and compacts it.
func (l *longThread) fill() {
	many := []script.Call{write("/ws/2", ""), write("/ws/3", "")}
	for i := range 98 {
		many = append(many, write("/log", fmt.Sprint(i)))
	}
	l.turn(paddock.Request{Prompt: "fill"}, many...)
	check(l, l.agent().Compact(l.Context(), threadID))
}

func TestANewPromptReadsOnlyWhatFollowsTheSnapshot(t *testing.T) {
	l := newLongThread(t, openSQLite(t, filepath.Join(t.TempDir(), "db")), nil)
	l.fill()
	put(t, filepath.Join(l.dir, "3"), "the user's")
	if read := l.turn(paddock.Request{Prompt: "more"}, write("/ws/2", "x"), write("/ws/3", "x")); read != 0 {
		t.Errorf("the turn read %d entries, want none", read)
	}
	results := l.results()
	if len(results) != 102 {
		t.Fatalf("the thread shows %d results, want all 102", len(results))
	}
	wantResults(t, results[100:], "Wrote", "!someone else changed /ws/3")
	for i := range 50 {
		if read := l.turn(paddock.Request{Prompt: "more"}, write("/notes", fmt.Sprint(i))); read > 200 {
			t.Fatalf("turn %d read %d entries", i, read)
		}
	}
}

func TestAnAgentThatBeganAtASnapshotCanUndoAndRewind(t *testing.T) {
	l := newLongThread(t, store.Memory(), nil)
	l.turn(paddock.Request{Prompt: "first"}, write("/ws/first", "1"))
	first := l.thread().Checkpoint
	l.fill()
	agent := l.agent()
	prompt := func(from int64) {
		run, err := agent.Start(t.Context(), paddock.Request{Thread: threadID, Prompt: "more", From: from})
		check(t, err)
		l.wait(run, paddock.Finished)
	}
	prompt(0)
	_, err := agent.UndoTurn(t.Context(), threadID, "", 1)
	check(t, err)
	l.wantFile("/ws/first", absent)
	prompt(first)
	l.turn(paddock.Request{Prompt: "again"})
	if got := l.requests[len(l.requests)-2]; !strings.Contains(got, `"first"`) || strings.Contains(got, "summarised") {
		t.Errorf("after a rewind the model got %s", got)
	}
}

func TestASnapshotDoesNotRepeatTheLastCallsHook(t *testing.T) {
	testenv.SkipIfShort(t, "it runs commands in the sandbox")
	l := newLongThread(t, store.Memory(), nil)
	l.fill()
	l.cfg.Sandbox, l.cfg.Hooks = needSandbox(t), []paddock.Hook{hook(paddock.AfterTool, "echo ran >> /ws/hooked", "write_file")}
	l.cfg.Limits.Steps, l.queue = 2, []script.Call{fillsTheWindow, write("/ws/last", "")}
	l.prompt("stop at the limit", paddock.Failed)
	if read := l.turn(paddock.Request{Prompt: "more"}); read > 0 {
		t.Errorf("the turn read %d entries, want none", read)
	}
	l.wantFile("/ws/hooked", "ran\n")
}

func TestBackgroundTasksOutlastASnapshot(t *testing.T) {
	l := newLongThread(t, store.Memory(), nil)
	l.fill()
	worker, _, _ := blocked()
	l.cfg.Subagents, l.cfg.Limits.Steps = inBackground(worker), 3
	l.queue = []script.Call{startTask("a"), fillsTheWindow, read("/ws/none")}
	l.prompt("stop at the limit", paddock.Failed)

	l.cfg.Subagents = inBackground(thenRepeats(calls(write("/one", "")), calls(write("/two", "")), script.Step{Text: "the report"}))
	l.cfg.Limits.Steps = 0
	read := l.turn(paddock.Request{Prompt: "go on"}, fillsTheWindow)
	l.wantFile("/two", "")
	read += l.turn(paddock.Request{Prompt: "check"}, aboutTask("check", "c101"))
	wantResults(t, l.results()[104:], "the report")
	if read > 0 {
		t.Errorf("the turns read %d entries, want none", read)
	}
}

func TestASnapshotIsNotUsedWithOtherMounts(t *testing.T) {
	l := newLongThread(t, store.Memory(), nil)
	l.cfg.Mounts = append(l.cfg.Mounts, backend.Mount{Path: "/a", Backend: backend.Disk(t.TempDir())})
	l.turn(paddock.Request{Prompt: "go"}, write("/ws/sub/f", "1"))
	l.fill()
	l.cfg.Mounts[1].Backend = backend.Disk(filepath.Join(l.dir, "sub"))
	put(t, filepath.Join(l.dir, "sub/f"), "the user's")
	l.turn(paddock.Request{Prompt: "go"}, write("/ws/sub/f", "2"))
	l.wantFile("/ws/sub/f", "the user's")
}

func TestSnapshotsAreOnlyACache(t *testing.T) {
	testenv.SkipIfShort(t, "plays 200 turns")
	for seed := range uint64(2) {
		play := func(alter func([]byte) []byte) (requests []string, entries int) {
			l, random := newLongThread(t, store.Memory(), alter), rand.New(rand.NewPCG(seed, 0))
			// The next mode and the next summary depend on this turn.
			l.turn(paddock.Request{Prompt: []string{"/tidy", "go"}[seed%2], Mode: paddock.ModeAcceptEdits},
				read("/ws/none/SKILL.md"), read([]string{"/ws/none", "/ws/skills/tidy/SKILL.md"}[seed%2]))
			l.fill()
			l.turn(paddock.Request{Prompt: "go", Mode: paddock.ModeDefault}, fillsTheWindow)
			for range 25 {
				entries += l.randomTurn(random)
			}
			return l.requests, entries
		}
		want, readAll := play(func([]byte) []byte { return nil })
		damage := rand.New(rand.NewPCG(seed, 1))
		for name, alter := range map[string]func([]byte) []byte{
			"sound":     nil,
			"flipped":   func(data []byte) []byte { data[damage.IntN(len(data))] ^= 1; return data },
			"truncated": func(data []byte) []byte { return data[:damage.IntN(len(data))] },
		} {
			got, read := play(alter)
			for i := range max(len(got), len(want)) {
				if i >= min(len(got), len(want)) || got[i] != want[i] {
					t.Fatalf("seed %d, %s snapshots: request %d is\n%s\nwant\n%s", seed, name, i, got[min(i, len(got)-1)], want[min(i, len(want)-1)])
				}
			}
			if used := read < readAll/2; used != (alter == nil) {
				t.Errorf("seed %d, %s snapshots: read %d entries, and %d without any", seed, name, read, readAll)
			}
		}
	}
}

func (l *longThread) randomTurn(random *rand.Rand) (entriesRead int) {
	pick := func(among ...string) string { return among[random.IntN(len(among))] }
	file := func() string { return pick("/ws/", "/ws/", "/notes/", "/reports/") + pick("0", "1", "2") }
	var calls []script.Call
	for range random.IntN(12) {
		calls = append(calls, []script.Call{
			write(file(), fmt.Sprint("<", random.Int())), write(file(), "same"), read(file()), read("/ws/skills/" + pick("tidy", "none") + "/SKILL.md"),
			task("general-purpose", "look"), {Name: "write_todos", Args: args{"todos": []args{{"content": pick("a", "b"), "status": "pending"}}}},
		}[random.IntN(6)])
	}
	switch random.IntN(6) {
	case 0:
		put(l, filepath.Join(l.dir, pick("0", "1", "2")), fmt.Sprint(random.Int()))
	case 1:
		l.turn(paddock.Request{Prompt: "and"})
		check(l, l.agent().Compact(l.Context(), threadID))
	case 2:
		calls = append(calls, fillsTheWindow)
	}
	return l.turn(paddock.Request{Prompt: pick("go", "on", "/tidy"), Mode: paddock.Mode(pick("", "", "", "default", "accept-edits"))}, calls...)
}
