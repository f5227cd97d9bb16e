package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/server"
	"github.com/paddock/paddock/store/sqlite"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "paddock")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	db, err := sqlite.Open(ctx, filepath.Join(dir, "paddock.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	agent, err := paddock.New(paddock.Config{Name: "desk", Model: script.New(script.Step{Text: "Good morning."}), Store: db})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := server.New(server.Config{Agents: []*paddock.Agent{agent}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	web := httptest.NewServer(handler)
	defer web.Close()
	defer func() { _ = handler.Shutdown(ctx) }()

	response, err := http.Post(web.URL+"/runs/wait", "application/json", strings.NewReader(
		`{"assistant_id": "desk", "input": {"messages": [{"type": "human", "content": "Hello"}]}}`))
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	var state struct {
		Messages []struct{ Type, Content string }
	}
	if err := json.NewDecoder(response.Body).Decode(&state); err != nil {
		log.Fatal(err)
	}
	fmt.Println(state.Messages)
	// Output: [{human Hello} {ai Good morning.}]
}
