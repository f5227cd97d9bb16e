package anthropic_test

import (
	"fmt"
	"log"

	"github.com/paddock/paddock/llm/anthropic"
)

func ExampleNew() {
	// Leave APIKey out to use ANTHROPIC_API_KEY.
	model, err := anthropic.New(anthropic.Config{Model: "claude-haiku-4-5", APIKey: "example"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Info().Name, model.Info().ContextWindow)
	// Output: anthropic:claude-haiku-4-5 200000
}
