package bedrock_test

import (
	"fmt"
	"log"

	"github.com/paddock/paddock/llm/bedrock"
)

func ExampleNew() {
	// The default AWS credentials are looked for at the first request.
	model, err := bedrock.New(bedrock.Config{Model: "global.anthropic.claude-sonnet-5", Region: "us-east-1"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Info().Name, model.Info().ContextWindow)
	// Output: bedrock:global.anthropic.claude-sonnet-5 1000000
}
