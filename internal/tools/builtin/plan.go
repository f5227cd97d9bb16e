package builtin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools/args"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/tool"
)

const maxTodos = 500

type todosArgs struct {
	Todos []struct {
		Content string `json:"content"`
		Status  string `json:"status"`
	} `json:"todos"`
}

// WriteTodos returns the write_todos tool, which passes each new plan to set.
func WriteTodos(set func(context.Context, []thread.Todo) error) tool.Tool {
	opts := args.Options{Refine: func(s *jsonschema.Schema) {
		list := s.Properties["todos"]
		list.Type, list.Types = "array", nil
		list.Items.Properties["status"].Enum = []any{"pending", "in_progress", "completed"}
	}}
	return newTool(tool.Spec{Name: "write_todos"}, opts, func(ctx context.Context, in todosArgs) ([]llm.Part, error) {
		if len(in.Todos) > maxTodos {
			return nil, fmt.Errorf("a plan holds at most %d items, not %d: group them, or keep the list in a file", maxTodos, len(in.Todos))
		}
		todos := make([]thread.Todo, len(in.Todos))
		var echo strings.Builder
		for i, todo := range in.Todos {
			if strings.TrimSpace(todo.Content) == "" {
				return nil, fmt.Errorf(`"todos[%d].content" is empty: say what is to be done`, i)
			}
			todos[i] = thread.Todo{Content: todo.Content, Status: todo.Status}
			echo.WriteString("\n- [" + todo.Status + "] " + todo.Content)
		}
		if err := set(ctx, todos); err != nil {
			return nil, err
		}
		return reply("The plan now has " + count(len(todos), "item") + "." + echo.String())
	})
}

// A Subagent is an entry in the task tool's description.
type Subagent struct{ Name, Description string }

type taskArgs struct {
	Description string `json:"description" jsonschema:"The whole job, and what to report."`
	Type        string `json:"subagent_type"`
}

// Task returns the task tool, which calls run with the name of one of kinds.
func Task(kinds []Subagent, run func(ctx context.Context, kind, description string) (string, error)) tool.Tool {
	return delegate("task", kinds, run)
}

// delegate returns a tool that gives a job to a subagent.
func delegate(name string, kinds []Subagent, run func(ctx context.Context, kind, description string) (string, error)) tool.Tool {
	spec := tool.Spec{Name: name}
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.Name
		spec.Description += "\n- " + kind.Name + ": " + kind.Description
	}
	return newTool(spec, args.Options{}, func(ctx context.Context, in taskArgs) ([]llm.Part, error) {
		if !slices.Contains(names, in.Type) {
			hint := ""
			if near, ok := suggest.Nearest(in.Type, names); ok {
				hint = fmt.Sprintf(" (did you mean %q?)", near)
			}
			return nil, fmt.Errorf("there is no subagent type %.80q%s. The types are: %s", in.Type, hint, strings.Join(names, ", "))
		}
		if strings.TrimSpace(in.Description) == "" {
			return nil, errors.New(`"description" is empty: the subagent knows only what it says`)
		}
		return replyOrFail(run(ctx, in.Type, in.Description))
	})
}
