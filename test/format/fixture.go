package format

import (
	"bytes"
	"compress/gzip"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/store/postgres"
	"github.com/paddock/paddock/store/sqlite"
)

//go:embed testdata
var testdata embed.FS

type object = map[string]any

// A Fixture is one version of the format, named by its folder in testdata.
type Fixture string

func fixtures(t *testing.T) (all []Fixture) {
	for _, entry := range must(testdata.ReadDir("testdata"))(t) {
		all = append(all, Fixture(entry.Name()))
	}
	return all
}

// EachDatabase runs test in parallel on a fresh copy of every fixture's SQLite
// and PostgreSQL database. The engine is "sqlite" or "postgres".
func EachDatabase(t *testing.T, test func(t *testing.T, f Fixture, engine string, s *store.Store)) {
	for _, f := range fixtures(t) {
		for engine, open := range map[string]func(*testing.T) *store.Store{"sqlite": f.openSQLite, "postgres": f.openPostgres} {
			t.Run(string(f)+"/"+engine, func(t *testing.T) {
				t.Parallel()
				test(t, f, engine, open(t))
			})
		}
	}
}

// Reads returns what an engine's database read as when the fixture was made, as decoded JSON.
func (f Fixture) Reads(t *testing.T, engine string) map[string]any {
	return decode(t, f.file(t, engine+"-reads.json")).(object)
}

func (f Fixture) file(t *testing.T, name string) []byte {
	zipped := must(testdata.ReadFile(path.Join("testdata", string(f), name+".gz")))(t)
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(zipped)))(t)))(t)
}

func (f Fixture) openSQLite(t *testing.T) *store.Store {
	file := filepath.Join(t.TempDir(), "paddock.db")
	check(t, os.WriteFile(file, f.file(t, "sqlite.db"), 0o600))
	return closeOnCleanup(t, must(sqlite.Open(t.Context(), file))(t))
}

func (f Fixture) openPostgres(t *testing.T) *store.Store {
	testenv.SkipIfShort(t, "starts PostgreSQL")
	url := pgtest.StartCluster(t).URL
	psqlCommands := regexp.MustCompile(`(?m)^\\(un)?restrict .*`)
	pgtest.Exec(t, url, psqlCommands.ReplaceAllString(string(f.file(t, "postgres.sql")), ""))
	return closeOnCleanup(t, must(postgres.Open(t.Context(), url))(t))
}

func closeOnCleanup(t *testing.T, s *store.Store) *store.Store {
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// Compare fails the test unless the JSON encoding of got contains all of want, a
// part of [Fixture.Reads]. Extra fields are allowed, since a later build may add them.
func Compare(t *testing.T, want, got any) {
	t.Helper()
	compare(t, "", want, decode(t, must(json.Marshal(got))(t)))
}

func compare(t *testing.T, at string, want, got any) {
	t.Helper()
	switch want := want.(type) {
	case object:
		fields, _ := got.(object)
		for name, value := range want {
			compare(t, at+"."+name, value, fields[name])
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			t.Errorf("%s has %d items, want %d", at, len(items), len(want))
			return
		}
		for i, item := range want {
			compare(t, fmt.Sprint(at, "[", i, "]"), item, items[i])
		}
	default:
		if got != want {
			t.Errorf("%s is %.200v, want %.200v", at, got, want)
		}
	}
}

func decode(t *testing.T, data []byte) (value any) {
	check(t, json.Unmarshal(data, &value))
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must takes a call's results, and returns a function that returns the value or fails the test.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}
