package audit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
)

func Example() {
	ctx, db := context.Background(), store.Memory()
	agent, err := paddock.New(paddock.Config{
		Model: script.New(
			script.Step{Calls: []script.Call{{Name: "read_file", Args: map[string]any{"file_path": "/.env"}}}},
			script.Step{Text: "I may not read that."},
		),
		Store:       db,
		Permissions: []policy.Rule{{Ops: policy.Read, Paths: []string{"/**/.env"}, Mode: policy.Deny}},
	})
	if err != nil {
		log.Fatal(err)
	}
	run, err := agent.Start(ctx, paddock.Request{Thread: "t1", Prompt: "Show me the keys."})
	if err == nil {
		_, err = run.Wait()
	}
	if err != nil {
		log.Fatal(err)
	}

	for record, err := range audit.Read(ctx, db, audit.Query{Thread: "t1"}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(record.Tool, record.Decision, "by", record.Rule)
	}
	report, err := audit.Verify(ctx, db, "")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("intact:", report.OK())
	// Output:
	// read_file deny by rule 1 (deny read /**/.env)
	// intact: true
}
