package sqlite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/store/sqlite"
)

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	db, err := sqlite.Open(ctx, filepath.Join(dir, "paddock.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	// Give db to an agent as its Store, or read what agents have left in it.
	fmt.Println(audit.Verify(ctx, db, ""))
	// Output: intact: 0 records in 0 threads, 0 seals <nil>
}
