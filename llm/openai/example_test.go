package openai_test

import (
	"fmt"
	"log"

	"github.com/paddock/paddock/llm/openai"
)

func ExampleNew() {
	// Leave APIKey out to use OPENAI_API_KEY.
	model, err := openai.New(openai.Config{Model: "gpt-5-mini", APIKey: "example"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Info().Name, model.Info().ContextWindow)
	// Output: openai:gpt-5-mini 400000
}

func ExampleCompatible() {
	model, err := openai.Compatible(openai.Config{Model: "qwen3", BaseURL: "http://localhost:8080/v1", ContextWindow: 32_768})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Info().Name, model.Info().ContextWindow)
	// Output: openai-compatible:qwen3 32768
}
