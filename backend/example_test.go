package backend_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/store"
)

// A program can fill a store before any agent mounts it.
func ExampleStore() {
	ctx := context.Background()
	memory := backend.Mount{Path: "/memory", Backend: backend.Store(store.Memory(), "team")}

	files, err := memory.Backend.Open(ctx, backend.Session{})
	if err != nil {
		log.Fatal(err)
	}
	defer files.Close()
	if err := files.Write(ctx, "AGENTS.md", 0o644, strings.NewReader("Run make test.\n")); err != nil {
		log.Fatal(err)
	}
	info, err := files.Stat(ctx, "AGENTS.md")
	fmt.Println(info.Name, info.Size, err)
	// Output: AGENTS.md 15 <nil>
}
