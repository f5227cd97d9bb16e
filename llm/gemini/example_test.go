package gemini_test

import (
	"fmt"
	"log"

	"github.com/paddock/paddock/llm/gemini"
)

func ExampleNew() {
	// Leave APIKey out to use GEMINI_API_KEY.
	model, err := gemini.New(gemini.Config{Model: "gemini-3.8-flash", APIKey: "example"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Info().Name, model.Info().ContextWindow)
	// Output: gemini:gemini-3.8-flash 1048576
}
