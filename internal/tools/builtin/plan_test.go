package builtin_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools/builtin"
)

func TestWriteTodos(t *testing.T) {
	var plan []thread.Todo
	write := builtin.WriteTodos(func(_ context.Context, todos []thread.Todo) error { plan = todos; return nil })
	parts, err := write.Call(t.Context(), []byte(`{"todos":[{"content":"look","status":"in_progress"}]}`))
	if err != nil || !strings.Contains(parts[0].Text, "[in_progress] look") {
		t.Fatal(parts, err)
	}
	for given, want := range map[string]string{
		`{"todos":[{"content":"a","status":"done"}]}`:    `"todos[0].status" must be "pending" | "in_progress" | "completed"`,
		`{"todos":[{"content":" ","status":"pending"}]}`: "is empty",
		`{"todos":null}`: "not null",
	} {
		if _, err := write.Call(t.Context(), []byte(given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", given, err)
		}
	}
	if !slices.Equal(plan, []thread.Todo{{Content: "look", Status: "in_progress"}}) {
		t.Errorf("the plan is %v", plan)
	}
}

func TestTask(t *testing.T) {
	task := builtin.Task([]builtin.Subagent{{Name: "general-purpose", Description: "Anything."}, {Name: "reviewer", Description: "Reviews."}},
		func(_ context.Context, kind, description string) (string, error) {
			return kind + " did " + description, nil
		})
	if !strings.HasSuffix(task.Spec().Description, "\n- reviewer: Reviews.") {
		t.Error(task.Spec().Description)
	}
	if parts, err := task.Call(t.Context(), []byte(`{"description":"it","subagent_type":"reviewer"}`)); err != nil || parts[0].Text != "reviewer did it" {
		t.Error(parts, err)
	}
	_, err := task.Call(t.Context(), []byte(`{"description":"it","subagent_type":"review"}`))
	if err == nil || !strings.Contains(err.Error(), `(did you mean "reviewer"?). The types are: general-purpose, reviewer`) {
		t.Error(err)
	}
}
