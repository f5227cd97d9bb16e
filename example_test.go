package paddock_test

import (
	"context"
	"fmt"
	"log"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
)

// A write under /reports waits for a person.
func Example() {
	ctx := context.Background()
	agent, err := paddock.New(paddock.Config{
		Model: script.New( // or anthropic.New, openai.New, openai.Compatible
			script.Step{Calls: []script.Call{{Name: "write_file", Args: map[string]string{"file_path": "/reports/kase.md", "content": "Runway: 8,006 ft\n"}}}},
			script.Step{Text: "The report is filed."},
		),
		Permissions: []policy.Rule{{Ops: policy.Write, Paths: []string{"/reports/**"}, Mode: policy.Interrupt}},
	})
	if err != nil {
		log.Fatal(err)
	}

	run, err := agent.Start(ctx, paddock.Request{Thread: "desk", Prompt: "File a report on KASE."})
	if err != nil {
		log.Fatal(err)
	}
	result, err := run.Wait()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Interrupt.Actions[0].Description)

	run, err = agent.Resume(ctx, paddock.Answer{Thread: "desk", Interrupt: result.Interrupt.ID, Decisions: []paddock.Decision{{Type: paddock.Approve}}})
	if err != nil {
		log.Fatal(err)
	}
	for event, err := range run.Events(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if event.Type == paddock.EventMessage {
			fmt.Printf("%s: %s\n", event.Message.Role, event.Message.Text())
		}
	}
	// Output:
	// write_file would write /reports/kase.md, which needs approval under rule 1 (interrupt write /reports/**)
	// tool: Wrote /reports/kase.md.
	// assistant: The report is filed.
}
