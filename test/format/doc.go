// Package format tests that this build opens whatever earlier ones stored.
//
// Each folder of testdata holds one version of the format: a SQLite database, a
// PostgreSQL dump, an export of threads, and what each must read as. A folder is
// never changed. After adding a migration or a kind of entry, add the next:
//
//	. .ci/postgres.sh; go test ./test/format -run Generate -version 3
//
// The server's stored events are checked in server/internal/queue, which is private
// to the server. Its test opens the fixtures with [EachDatabase].
package format
