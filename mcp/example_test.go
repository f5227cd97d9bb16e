package mcp_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/paddock/paddock/mcp"
)

func ExampleConnect() {
	server := httptest.NewServer(handler(newServer())) // any MCP server
	defer server.Close()

	client, err := mcp.Connect(context.Background(), "ops", mcp.Server{URL: server.URL, Tools: []string{"pid"}})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	for _, tool := range client.Tools() { // for paddock.Config.Tools; put the client in ToolSources
		fmt.Println(tool.Spec().Name)
	}
	// Output: ops_pid
}
