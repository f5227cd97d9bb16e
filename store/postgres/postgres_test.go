package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	st "github.com/paddock/paddock/internal/storage/storagetest"
	"github.com/paddock/paddock/store/postgres"
)

func ExampleOpen() {
	ctx := context.Background()
	db, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	// Give db to an agent as its Store, or read what agents have left in it.
	fmt.Println(audit.Verify(ctx, db, ""))
}

func TestAuditVerifies(t *testing.T) {
	db, err := postgres.Open(t.Context(), pgtest.URL(t))
	st.OK(t, err)
	defer db.Close()
	w := st.Begin(t, handle.DB(db), "a")
	st.OK(t, w.Append(t, "one", "two"))
	w.End(t)

	report, err := audit.Verify(t.Context(), db, "")
	if want := "intact: 2 records in 1 thread, 1 seal"; err != nil || report.String() != want {
		t.Errorf("got %q, %v; want %q", report, err, want)
	}
}
