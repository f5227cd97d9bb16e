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

func TestDeniedCommandSaysWhetherItRan(t *testing.T) {
	for text, want := range map[string]string{
		"[These writes were denied]\n\n[Command ended with exit code 0]": "execute  it ran, but its write to /w/a was denied: rule 1",
		"Error: this call is denied by rule 1":                           "execute  denied: rule 1",
	} {
		var plain Style
		result := &llm.Message{ToolName: "execute", Parts: []llm.Part{llm.Text(text)}}
		if got := plain.Result(llm.ToolCall{}, result, &policy.Verdict{Mode: policy.Deny, Path: "/w/a", Rule: "rule 1"}); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
}
