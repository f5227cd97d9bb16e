package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/tool"
)

// replacing returns middleware that replaces text in a call's arguments with a
// value that differs each time.
func replacing(old, prefix string) []paddock.Middleware {
	n := 0
	return []paddock.Middleware{{Tool: func(next paddock.ToolFunc) paddock.ToolFunc {
		return func(ctx context.Context, call llm.ToolCall) ([]llm.Part, error) {
			n++
			call.Args = json.RawMessage(strings.Replace(string(call.Args), old, fmt.Sprint(prefix, n), 1))
			return next(ctx, call)
		}
	}}}
}

func TestChangedArgumentsAreApprovedAgain(t *testing.T) {
	for path, call := range map[string]script.Call{"/reports/a": write("/reports/a", "x"), "/a": export("/a")} {
		f := newFixture(t, paddock.Config{
			Permissions: reportsNeedApproval, Tools: []tool.Tool{fileWriter}, InterruptOn: map[string]paddock.Review{"export": {}},
			Middleware: replacing("/a", "/a"), Model: script.New(calls(call), done),
		})
		f.prompt("go", paddock.Interrupted)
		again := f.answer(paddock.Interrupted, approve).Interrupt.Actions[0]
		if !strings.Contains(string(again.Args), path+`1"`) || f.file(path+"1") != absent {
			t.Fatalf("the second request is %+v", again)
		}
		f.answer(paddock.Finished, approve)
		records := f.audit()
		if last := records[len(records)-1]; !strings.Contains(string(last.Args), path+`1"`) || last.Decision != "approve" || f.file(path+"1") == absent {
			t.Errorf("%s: the last record is %+v", call.Name, last)
		}
	}
}

func TestChangedArgumentsAreJudgedAndAudited(t *testing.T) {
	f := newFixture(t, paddock.Config{
		Tools: []tool.Tool{fileWriter}, Middleware: replacing("/a", "/b"),
		InterruptOn: map[string]paddock.Review{"export": {When: func(args json.RawMessage) bool { return strings.Contains(string(args), "/b2") }}},
	})
	f.do(export("/a"), "exported")
	records := f.audit()
	if last := records[len(records)-1]; !strings.Contains(string(last.Args), "/b1") || strings.Contains(f.results()[0], "edited") {
		t.Errorf("the record is %+v, and the result %q", last, f.results())
	}
	f.prompt("again", paddock.Interrupted)
	f.answer(paddock.Finished, reject)
	f.wantFile("/b2", absent)
}
