package vertex_test

import (
	"fmt"
	"log"

	"github.com/paddock/paddock/llm/vertex"
)

func ExampleNew() {
	// Application Default Credentials are looked for at the first request.
	model, err := vertex.New(vertex.Config{Model: "claude-sonnet-5", Project: "example", Location: "global"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Info().Name, model.Info().ContextWindow)
	// Output: vertex:claude-sonnet-5 1000000
}
