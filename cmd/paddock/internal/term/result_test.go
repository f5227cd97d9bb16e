package term

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

func TestFailedCommandSaysThatApprovedWritesWereApplied(t *testing.T) {
	result := &llm.Message{ToolName: "execute", Parts: []llm.Part{llm.Text("[Command failed with exit code 1]")}}
	for path, want := range map[string]string{"/w/a": "exit code 1, and its approved writes were applied", "": "exit code 1"} {
		var plain Style
		if got := plain.Result(llm.ToolCall{}, result, &policy.Verdict{Mode: policy.Interrupt, Path: path}); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
}
