package engine

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
)

func TestTheOutcomeOfACallHeldByAnEarlierRelease(t *testing.T) {
	output, dropped, count := HeldOutcome(&thread.Held{ExitCode: new(0), Parts: []llm.Part{
		llm.Text("first\n" + strings.Repeat("x\n", 50_000) + "last\n[Command succeeded with exit code 0]"),
		llm.Text("\n[These writes were denied and did not happen, whatever the output says:\n  /ws/.env, by rule 1 (deny write /**/.env)]"),
	}})
	if !strings.HasPrefix(output, "first\n") || !strings.HasSuffix(output, "\nlast") || len(output) > 10_000 {
		t.Errorf("the output has %d bytes: %.20q", len(output), output)
	}
	if count != 1 || dropped[0].Path != "/ws/.env" || dropped[0].Rule != "rule 1 (deny write /**/.env)" {
		t.Errorf("got %d: %+v", count, dropped)
	}
}
