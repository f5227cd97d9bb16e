package llm_test

import (
	"context"
	"fmt"
	"log"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
)

// parrot is a model that repeats the prompt. A real one would call a provider.
type parrot struct{}

func (parrot) Info() llm.Info { return llm.Info{Name: "example:parrot", ContextWindow: 32_000} }

func (parrot) Generate(_ context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
	text := "You said: " + req.Messages[len(req.Messages)-1].Text()
	emit(llm.Delta{Text: text})
	return &llm.Message{Role: llm.Assistant, Parts: []llm.Part{llm.Text(text)}}, nil
}

func ExampleModel() {
	agent, err := paddock.New(paddock.Config{Model: parrot{}})
	if err != nil {
		log.Fatal(err)
	}
	run, err := agent.Start(context.Background(), paddock.Request{Prompt: "Hello."})
	if err != nil {
		log.Fatal(err)
	}
	result, err := run.Wait()
	fmt.Println(result.Text, err)
	// Output: You said: Hello. <nil>
}
