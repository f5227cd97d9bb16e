// Eino's runner does a job with its deep agent, on its in-memory file system.
// It has no checkpoint store, so nothing of a thread is kept after its turn.
package main

import (
	"context"
	"log"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/adk/filesystem"
	"github.com/cloudwego/eino/adk/prebuilt/deep"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/schema"

	"github.com/paddock/paddock/bench/internal/work"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	job, script, err := work.Read()
	if err != nil {
		return err
	}
	agent, err := deep.New(ctx, &deep.Config{
		Name: "agent", Description: "Writes and reads files.",
		ChatModel: chatModel{script}, Backend: filesystem.NewInMemoryBackend(), MaxIteration: 1 << 20,
	})
	if err != nil {
		return err
	}
	runner := adk.NewRunner(ctx, adk.RunnerConfig{Agent: agent})
	return job.Run(script, func(_, prompt string) (answer string, err error) {
		events := runner.Query(ctx, prompt)
		for event, ok := events.Next(); ok; event, ok = events.Next() {
			if event.Err != nil {
				return "", event.Err
			}
			if event.Output != nil && event.Output.MessageOutput != nil {
				answer = event.Output.MessageOutput.Message.Content
			}
		}
		return answer, nil
	})
}

type chatModel struct{ script *work.Model }

func (m chatModel) Generate(_ context.Context, messages []*schema.Message, _ ...model.Option) (*schema.Message, error) {
	last := messages[len(messages)-1]
	step, err := m.script.Next(last.ToolCallID, last.Content)
	if err != nil {
		return nil, err
	}
	if step.Last() {
		return schema.AssistantMessage(work.Done, nil), nil
	}
	tool, args := step.Call()
	return schema.AssistantMessage("", []schema.ToolCall{{ID: step.String(), Function: schema.FunctionCall{Name: tool, Arguments: args}}}), nil
}

func (m chatModel) Stream(ctx context.Context, messages []*schema.Message, _ ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	reply, err := m.Generate(ctx, messages)
	return schema.StreamReaderFromArray([]*schema.Message{reply}), err
}
