// Package pgtest gives tests a real PostgreSQL.
package pgtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/paddock/paddock/internal/testenv"
)

// URL returns the address of an empty schema, which is dropped after the test,
// on the server that PADDOCK_TEST_POSTGRES names.
func URL(t testing.TB) string {
	t.Helper()
	testenv.SkipIfShort(t, "uses PostgreSQL")
	server := os.Getenv("PADDOCK_TEST_POSTGRES")
	if server == "" {
		testenv.Missing(t, "set PADDOCK_TEST_POSTGRES to a PostgreSQL URL, or source .ci/postgres.sh")
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal("PADDOCK_TEST_POSTGRES is not a URL")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	Exec(t, server, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { Exec(t, server, "DROP SCHEMA "+schema+" CASCADE") })

	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

// Exec runs statements on a connection of their own.
func Exec(t testing.TB, url, statements string) {
	t.Helper()
	ctx := context.Background() // t.Context is cancelled before cleanups run
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statements); err != nil {
		t.Fatal(err)
	}
}
