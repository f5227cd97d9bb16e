package vendors

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
)

// checkSame compares Paddock's request with the last one that an SDK sent to server. It
// fails unless they differ in exactly the expected ways, which [differences] describes.
func checkSame(t *testing.T, ours string, server *providertest.Server, expected ...string) {
	t.Helper()
	theirs := server.Stats().LastBody
	var before, after map[string]any
	if err := errors.Join(json.Unmarshal([]byte(ours), &before), json.Unmarshal(theirs, &after)); err != nil {
		t.Fatal(err)
	}
	if got := compare(before, after); !slices.Equal(got, expected) {
		t.Errorf("got differences %q, want %q, between\n%s\n%s", got, expected, ours, theirs)
	}
}

// schema returns a tool's schema as a program would give it to an SDK.
func schema(t *testing.T, tool llm.ToolSpec) map[string]any {
	decoded := map[string]any{"type": "object", "properties": map[string]any{}}
	if tool.Schema != nil {
		if err := json.Unmarshal(tool.Schema, &decoded); err != nil {
			t.Fatal(err)
		}
	}
	return decoded
}
