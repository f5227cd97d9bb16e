package engine_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/tool"
)

// A changingSource offers first until its tool "change" has run, and then later.
type changingSource struct {
	first, later []tool.Tool
	changed      atomic.Bool
}

func newChangingSource(first []tool.Tool, later ...tool.Tool) *changingSource {
	s := &changingSource{later: later}
	s.first = append(first, tool.Func("change", "Changes.", func(context.Context, struct{}) (string, error) {
		s.changed.Store(true)
		return "changed", nil
	}))
	return s
}

func (s *changingSource) Tools() []tool.Tool { return s.first }

func (s *changingSource) CurrentTools(context.Context) ([]tool.Tool, error) {
	if s.changed.Load() {
		return s.later, errors.New("only a warning")
	}
	return s.first, nil
}

func saying(name, text string) tool.Tool {
	return tool.Func(name, "Says "+text, func(context.Context, struct{}) (string, error) { return text, nil })
}

func callEach(names ...string) (step script.Step) {
	for _, name := range names {
		step.Calls = append(step.Calls, script.Call{Name: name})
	}
	return step
}

func TestASourceChangesOnlyItsOwnTools(t *testing.T) {
	source := newChangingSource([]tool.Tool{saying("left_out", "old"), saying("kept", "old")},
		saying("left_out", "new"), saying("kept", "new"), saying("added", "new"), saying("own", "new"), saying("execute", "new"), saying("bad name", "new"))
	var requests spy
	f := newFixture(t, paddock.Config{
		Model: script.New(callEach("added", "change"), callEach("kept", "added", "own", "change", "left_out", "execute"), done),
		Tools: append(slices.Clone(source.first[1:]), saying("own", "mine")), ToolSources: []tool.Source{source},
		InterruptOn: map[string]paddock.Review{"kept": {}}, Middleware: requests.middleware(),
	})
	f.prompt("go", paddock.Interrupted)
	if !slices.ContainsFunc(requests.last().Tools, func(spec llm.ToolSpec) bool { return spec.Name == "added" }) {
		t.Error("the next step did not offer the new tool")
	}
	f.answer(paddock.Finished, approve)
	f.wantResults("!no tool", "changed", "new", "new", "mine", "!no tool", "!no tool", "!no tool")
}

func TestASubagentWithOnlySomeToolsGainsNone(t *testing.T) {
	source := newChangingSource(nil, saying("added", "new"))
	var offered atomic.Int32
	f := newFixture(t, paddock.Config{
		Model: script.New(callEach("change"), calls(task("reader", "look")), done), Tools: source.first, ToolSources: []tool.Source{source},
		Subagents: []paddock.Subagent{{Name: "reader", Description: "Reads.", OnlyTools: []string{"ls"}, Model: modelFunc{
			generate: func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
				offered.Store(int32(len(req.Tools)))
				return say("seen"), nil
			},
		}}},
	})
	if f.prompt("go", paddock.Finished); offered.Load() != 1 {
		t.Errorf("the subagent had %d tools", offered.Load())
	}
}
