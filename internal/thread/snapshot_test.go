package thread

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/workspace"
)

// wantEverySet fails if a struct has a zero field that is not named in except.
func wantEverySet(t *testing.T, value any, except ...string) {
	t.Helper()
	for field, v := range reflect.ValueOf(value).Fields() {
		if v.IsZero() != slices.Contains(except, field.Name) {
			t.Errorf("%T.%s: decide whether a snapshot stores it, say so here, and change snapshotVersion", value, field.Name)
		}
	}
}

func TestASnapshotKeepsEveryFieldThatOutlastsATurn(t *testing.T) {
	at := time.UnixMilli(1).UTC()
	m := &llm.Message{ID: "m", Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "c", Args: json.RawMessage(`{"a":"<b>"}`)}}, Cost: new(0.0)}
	counts, set := map[string]int{"a": 1}, map[string]bool{"a": true}
	hook := &Conversation{Task: "hook"}
	c := &Conversation{
		Task: "task", Subagent: "kind", Messages: []*llm.Message{m}, View: []*llm.Message{m, m}, Todos: []Todo{{Content: "a"}},
		Prompt: m, Steered: m, Output: json.RawMessage(`1`), Typed: true, Completed: []Completed{{m.Calls[0], m, new(0)}},
		Background: TaskStatus{Status: TaskRunning}, Hook: HookRun{Reply: &HookReply{Stops: true}},
		Steps: 1, Repeats: 2, HookRounds: 3, RubricRounds: 4, Compactions: 5, Window: Window{Tokens: 6},
		answered: true, estimated: 7, reported: 8, failures: counts, rejections: counts, fixes: set, nested: set, hooks: []*Conversation{hook},
	}
	grant := Grant{ID: "g", Tool: "t", Scope: "s", User: "u", File: "/f", Ask: &Ask{Call: m.Calls[0]}, Subagent: "kind"}
	save := Save{Hash: "h", Size: 1, Prompt: 2, readBy: []string{"a"}, knownTo: []string{"b"}}
	state := &State{
		Time: at, Main: c, Tasks: []*Conversation{c}, Background: []*Conversation{c}, Run: Run{ID: "r"}, End: &End{Status: "finished"},
		Grants: []Grant{grant}, Requesters: []string{"ann"}, Mode: "plan", Inbox: []*llm.Message{m},
		Files: map[string]File{"/f": {workspace.Node{Kind: workspace.File, Hash: "h", Mode: 0o644}, at, at}}, Saves: map[string]Save{"/f": save},
		Loaded: Loaded{SkillErrors: []string{"e"}}, Turns: []int64{1}, Usage: llm.Usage{Input: 1},
		Cost: llm.Cost{Dollars: 0.1, Unpriced: 1}, TurnCost: llm.Cost{Dollars: 0.2}, SpentTokens: 3,
		tasks: map[string]*Conversation{"task": c, "hook": hook}, messageIDs: map[string]bool{"m": true}, checking: true,
	}
	state.ids.add("c")
	wantEverySet(t, *c, "Turn", "queued")
	wantEverySet(t, grant)
	wantEverySet(t, save)
	wantEverySet(t, *state, "Hooks", "Pause", "Intents", "Unreported", "Writes", "Undos", "Untracked", "Verdicts")

	use := Snapshots{KeyLayout: "a", Keep: slices.Clone[[]*llm.Message]}
	data, err := (&History{origin: "o", base: 9, head: state, lastJob: 2}).encodeSnapshot(use)
	check(t, err)
	got := newHistory(storage.Thread{Origin: "o"})
	check(t, got.decodeSnapshot(data, "a"))
	if !reflect.DeepEqual(got.head, state) || got.Len() != 9 || got.lastJob != 2 {
		t.Errorf("got %+v at %d, want %+v", got.head, got.Len(), state)
	}
	for _, other := range [][2]string{{"another thread", "a"}, {"o", "other mounts"}} {
		if newHistory(storage.Thread{Origin: other[0]}).decodeSnapshot(data, other[1]) == nil {
			t.Errorf("the snapshot was accepted for %q", other)
		}
	}
}

func TestATaskThatASnapshotLeftOutCannotBeginAgain(t *testing.T) {
	begin := func() *Entry {
		return &Entry{Kind: KindHook, Task: HookTask("c", ""), Hook: &Hook{Call: &llm.ToolCall{ID: "c"}}}
	}
	whole, resumed := newHistory(storage.Thread{}), newHistory(storage.Thread{})
	check(t, whole.add(begin(), 0))
	check(t, whole.add(&Entry{Kind: KindMessage, Message: &llm.Message{Role: llm.Assistant}}, 0))
	data, err := whole.encodeSnapshot(Snapshots{Keep: slices.Clone[[]*llm.Message]})
	check(t, err)
	check(t, resumed.decodeSnapshot(data, ""))
	if err := resumed.add(begin(), 0); !errors.Is(err, errBeforeSnapshot) {
		t.Errorf("got %v", err)
	}
}

func TestPackedIDsAreStillFound(t *testing.T) {
	var ids idSet
	for i := range 1000 {
		if ids.add(fmt.Sprint(2 * i)); i%70 == 0 {
			ids.pack()
		}
	}
	for i := range 2000 {
		if ids.has(fmt.Sprint(i)) != (i%2 == 0) {
			t.Fatalf("id %d: got %v", i, i%2 != 0)
		}
	}
}
