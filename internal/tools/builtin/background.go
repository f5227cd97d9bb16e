package builtin

import (
	"context"
	"errors"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/args"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/tool"
)

// Background implements the tools for background tasks. Each function returns the tool's result.
type Background struct {
	Start  func(ctx context.Context, kind, description string) (string, error)
	Check  func(ctx context.Context, id string) (string, error)
	Update func(ctx context.Context, id, message string) (string, error)
	Cancel func(ctx context.Context, id string) (string, error)
	List   func(ctx context.Context, status string) (string, error) // an empty status means all
}

type taskIDArgs struct {
	ID string `json:"task_id"`
}

type updateTaskArgs struct {
	ID      string `json:"task_id"`
	Message string `json:"message"`
}

type listTasksArgs struct {
	Status string `json:"status_filter,omitempty"`
}

// Tools returns the tools, which can start a subagent of any of kinds.
func (b Background) Tools(kinds []Subagent) []tool.Tool {
	byID := func(name string, run func(context.Context, string) (string, error)) tool.Tool {
		return newTool(tool.Spec{Name: name}, args.Options{}, func(ctx context.Context, in taskIDArgs) ([]llm.Part, error) {
			return replyOrFail(run(ctx, in.ID))
		})
	}
	statuses := args.Options{Refine: func(s *jsonschema.Schema) {
		s.Properties["status_filter"].Enum = []any{"running", "waiting", "success", "error", "cancelled", "all"}
	}}
	return []tool.Tool{
		delegate(tools.StartTask, kinds, b.Start), byID("check_async_task", b.Check), byID("cancel_async_task", b.Cancel),
		newTool(tool.Spec{Name: tools.UpdateTask}, args.Options{}, func(ctx context.Context, in updateTaskArgs) ([]llm.Part, error) {
			if strings.TrimSpace(in.Message) == "" {
				return nil, errors.New(`"message" is empty: say what the subagent should do now`)
			}
			return replyOrFail(b.Update(ctx, in.ID, in.Message))
		}),
		newTool(tool.Spec{Name: "list_async_tasks"}, statuses, func(ctx context.Context, in listTasksArgs) ([]llm.Part, error) {
			return replyOrFail(b.List(ctx, strings.TrimPrefix(in.Status, "all")))
		}),
	}
}

func replyOrFail(text string, err error) ([]llm.Part, error) {
	if err != nil {
		return nil, err
	}
	return reply(text)
}
