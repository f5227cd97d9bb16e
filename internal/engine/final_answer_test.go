package engine_test

import (
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
)

func TestFinalAnswerWaitsForTheOtherCallsInItsReply(t *testing.T) {
	answer := func(filed bool) script.Call { return script.Call{Name: "final_answer", Args: args{"filed": filed}} }
	for name, first := range map[string]script.Step{
		"before": calls(answer(true), write("/reports/a", "x")),
		"after":  calls(write("/reports/a", "x"), answer(true)),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, paddock.Config{
				OutputSchema: []byte(`{"type":"object"}`), Permissions: reportsNeedApproval,
				Model: script.New(first, calls(write("/note", "refused"), answer(false))),
			})
			f.prompt("go", paddock.Interrupted)
			if output := string(f.answer(paddock.Finished, reject).Output); output != `{"filed":false}` {
				t.Errorf("after a rejection the output is %s", output)
			}
		})
	}
}

func TestNewRejectsAnUnsupportedSchemaDraft(t *testing.T) {
	withDraft := func(draft string) error {
		_, err := paddock.New(paddock.Config{Model: script.New(), OutputSchema: []byte(`{"type":"object","$schema":"` + draft + `"}`)})
		return err
	}
	check(t, withDraft("http://json-schema.org/draft-07/schema#"))
	wantError(t, withDraft("http://json-schema.org/draft-04/schema#"), "draft-04", "leave it out")
}
