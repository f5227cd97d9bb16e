package acp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/acp"
	"github.com/paddock/paddock/llm/script"
)

// A program that an editor starts passes os.Stdin and os.Stdout. Here a pipe stands in for them.
func ExampleServe() {
	agent, err := paddock.New(paddock.Config{Model: script.New(script.Step{Text: "Hello."})})
	if err != nil {
		log.Fatal(err)
	}
	editor, stdio := net.Pipe()
	served := make(chan error)
	go func() { served <- acp.Serve(context.Background(), agent, stdio, stdio, acp.Options{Version: "1.0"}) }()

	fmt.Fprintln(editor, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}`)
	var answer struct {
		Result struct {
			AgentInfo struct{ Name, Version string }
		}
	}
	if err := json.NewDecoder(editor).Decode(&answer); err != nil {
		log.Fatal(err)
	}
	editor.Close()
	fmt.Println(answer.Result.AgentInfo, <-served)
	// Output: {paddock 1.0} <nil>
}
