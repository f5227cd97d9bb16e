package store_test

import (
	"context"
	"fmt"
	"log"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/store"
)

// Agents that share a store share their threads.
func ExampleMemory() {
	ctx, db := context.Background(), store.Memory()
	defer db.Close()

	for _, answer := range []string{"First.", "Second."} {
		agent, err := paddock.New(paddock.Config{Model: script.New(script.Step{Text: answer}), Store: db})
		if err != nil {
			log.Fatal(err)
		}
		run, err := agent.Start(ctx, paddock.Request{Thread: "t1", Prompt: "Go on."})
		if err == nil {
			_, err = run.Wait()
		}
		if err != nil {
			log.Fatal(err)
		}
		thread, err := agent.Thread(ctx, "t1")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(thread.Messages), "messages")
	}
	// Output:
	// 2 messages
	// 4 messages
}
