// Desk is Paddock's side of the comparison: it serves the dispatch desk, and
// writes its scripts to a file for the other side to play.
//
//	desk ADDRESS FOLDER
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/examples/dispatch/desk"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server"
	"github.com/paddock/paddock/store/sqlite"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: desk ADDRESS FOLDER")
	}
	log.Fatal(serve(os.Args[1], os.Args[2]))
}

func scripts() []script.Script {
	call := func(name string, args map[string]any) script.Step {
		return script.Step{Calls: []script.Call{{Name: name, Args: args}}}
	}
	return []script.Script{
		{When: "delegate", Steps: []script.Step{
			call("write_todos", map[string]any{"todos": []paddock.Todo{{Content: "Have it filed", Status: "in_progress"}}}),
			call("task", map[string]any{"subagent_type": "general-purpose", "description": desk.Task}),
			{Text: "It is filed."},
		}},
		{When: "stall", Steps: []script.Step{{Text: "Stand by.", Delay: time.Hour}}},
		{When: "hello", Steps: []script.Step{{Text: "Go ahead, please.", WordDelay: 50 * time.Millisecond}}},
		{Steps: desk.Steps()},
	}
}

func serve(address, folder string) error {
	encoded, err := json.Marshal(scripts())
	if err = errors.Join(err, os.WriteFile(filepath.Join(folder, "scripts.json"), encoded, 0o600)); err != nil {
		return err
	}
	db, err := sqlite.Open(context.Background(), filepath.Join(folder, "paddock.db"))
	if err != nil {
		return err
	}
	agent, err := paddock.New(paddock.Config{
		Name:        "dispatch",
		Model:       script.Choose(scripts()...),
		Tools:       desk.Tools(),
		Permissions: []policy.Rule{{Ops: policy.Write, Paths: []string{"/reports/**"}, Mode: policy.Interrupt}},
		Store:       db,
	})
	if err != nil {
		return err
	}
	handler, err := server.New(server.Config{Agents: []*paddock.Agent{agent}})
	if err != nil {
		return err
	}
	return (&http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}
