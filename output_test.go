package paddock_test

import (
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
)

func TestAnAnswerDoesNotOutrunTheCallsBesideIt(t *testing.T) {
	answer := func(filed bool) script.Call { return script.Call{Name: "final_answer", Args: args{"filed": filed}} }
	for name, first := range map[string]script.Step{
		"before": calls(answer(true), write("/reports/a", "x")),
		"after":  calls(write("/reports/a", "x"), answer(true)),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, paddock.Config{
				OutputSchema: []byte(`{"type":"object"}`), Permissions: gatedReports,
				Model: script.New(first, calls(write("/note", "refused"), answer(false))),
			})
			r.prompt("go", paddock.Interrupted)
			if output := string(r.answer(paddock.Finished, reject).Output); output != `{"filed":false}` {
				t.Errorf("after a rejection the output is %s", output)
			}
		})
	}
}

func TestASchemaThatCannotBeCheckedIsRefusedAtTheStart(t *testing.T) {
	withDraft := func(draft string) error {
		_, err := paddock.New(paddock.Config{Model: script.New(), OutputSchema: []byte(`{"type":"object","$schema":"` + draft + `"}`)})
		return err
	}
	check(t, withDraft("http://json-schema.org/draft-07/schema#"))
	wantError(t, withDraft("http://json-schema.org/draft-04/schema#"), "draft-04", "leave it out")
}
