package pgengine

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	st "github.com/paddock/paddock/internal/storage/storagetest"
)

// shortLease is for tests that wait for a lease to expire.
const shortLease = 5 * time.Second

func TestMain(m *testing.M) {
	st.ServePeer(func(ctx context.Context, url string) (storage.DB, error) { return Open(ctx, url, shortLease) })
	m.Run()
}

func openAt(t testing.TB, url string, lease time.Duration) *sqlstore.DB {
	t.Helper()
	db, err := Open(t.Context(), url, lease)
	st.OK(t, err)
	t.Cleanup(func() { st.OK(t, db.Close()) })
	return db
}

func open(t testing.TB) storage.DB { return openAt(t, pgtest.URL(t), DefaultLease) }

func errOf[T any](_ T, err error) error { return err }

// takeOver waits until a thread's holder has lost it.
func takeOver(t *testing.T, db storage.DB, id string) *st.Writer {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		lease, err := db.Acquire(t.Context(), id)
		if !errors.Is(err, storage.ErrBusy) || time.Now().After(deadline) {
			st.OK(t, err)
			st.OK(t, db.Release(t.Context(), lease))
			return st.Begin(t, db, id)
		}
	}
}

func wantEntries(t *testing.T, db storage.DB, id string, want int) {
	t.Helper()
	if entries := st.Collect(t, db.Entries(t.Context(), id, 0)); len(entries) != want {
		t.Errorf("thread %s has %d entries, want %d", id, len(entries), want)
	}
}

func TestConformance(t *testing.T) { st.Run(t, open) }
func BenchmarkCommit(b *testing.B) { st.Benchmark(b, open) }
func BenchmarkSearch(b *testing.B) { st.BenchmarkSearch(b, open(b)) }

func TestProcessesStartTogether(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	peers := []*st.Peer{st.StartPeer(t, url), st.StartPeer(t, url), st.StartPeer(t, url)}
	db := openAt(t, url, DefaultLease)
	for i, peer := range peers {
		peer.Do(fmt.Sprint("begin ", i), "append one", "end")
		wantEntries(t, db, fmt.Sprint(i), 1)
	}
}

func TestOpenErrors(t *testing.T) {
	good := pgtest.URL(t)
	openErr := func(change func(*url.URL)) error {
		address, err := url.Parse(good)
		st.OK(t, err)
		change(address)
		return errOf(Open(t.Context(), address.String(), DefaultLease))
	}
	st.Says(t, openErr(func(u *url.URL) { u.Path = "/paddock_missing" }), "does not exist", "createdb")
	st.Says(t, openErr(func(u *url.URL) { u.RawQuery = strings.Replace(u.RawQuery, "search_path=", "search_path=no_", 1) }), "search_path")
	st.Says(t, openErr(func(u *url.URL) {
		u.RawQuery = "sslmode=verify-full" // which a server for tests cannot satisfy
	}), "change sslmode")
	password := "not" + "-it"
	for _, err := range []error{
		openErr(func(u *url.URL) { u.User = url.UserPassword("paddock_nobody", password) }),
		openErr(func(u *url.URL) { u.RawQuery += "&sslmode=&port=x&password=" + password }),
	} {
		if st.Says(t, err, "password"); strings.Contains(err.Error(), password) {
			t.Errorf("the error shows the password: %v", err)
		}
	}

	openAt(t, good, DefaultLease)
	pgtest.Exec(t, good, `INSERT INTO paddock_schema (version_id, is_applied) VALUES (999, TRUE)`)
	st.Says(t, openErr(func(*url.URL) {}), "schema version 999", "upgrade")
}

func TestHeartbeatNeedsNoFreeConnection(t *testing.T) {
	db := openAt(t, pgtest.URL(t)+"&pool_max_conns=1", time.Minute)
	only, err := Pool(db).Acquire(t.Context())
	st.OK(t, err)
	defer only.Release()
	st.OK(t, db.Heartbeat(t.Context(), `INSERT INTO server_workers VALUES ($1, 0)`, "busy"))
}

func TestCancelledStatementKeepsItsConnection(t *testing.T) {
	db := openAt(t, pgtest.URL(t)+"&pool_max_conns=1", DefaultLease)
	const tries = 10
	for range tries {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		_, _ = sqlstore.One(ctx, db, sqlstore.Column[string], `SELECT pg_sleep(0.03)::text`)
		cancel()
		st.OK(t, Pool(db).Ping(t.Context()))
	}
	// A loaded machine may sometimes exceed cancelGrace.
	if opened := Pool(db).Stat().NewConnsCount(); opened > tries/2 {
		t.Errorf("%d cancelled statements took %d connections", tries, opened)
	}
}

func TestCommitIsOneStatement(t *testing.T) {
	db := openAt(t, pgtest.URL(t), DefaultLease)
	w := st.Begin(t, db, "a")
	before := Pool(db).Stat().AcquireCount()
	st.OK(t, w.Append(t, "one", "two", "three"))
	if n := Pool(db).Stat().AcquireCount() - before; n != 1 {
		t.Errorf("a commit used the pool %d times, want once", n)
	}
}

func TestCommitWritesFilesAndReleasesTheirLockInOneStatement(t *testing.T) {
	url := pgtest.URL(t)
	db := openAt(t, url, time.Hour)
	w := st.Begin(t, db, "a")
	unlock, err := db.Lock(t.Context(), "team")
	st.OK(t, err)
	before := Pool(db).Stat().AcquireCount()
	st.OK(t, w.Commit(t, w.FileBatch("team", "one", "two")))
	unlock()
	if n := Pool(db).Stat().AcquireCount() - before; n != 1 {
		t.Errorf("the commit and the unlocking used the pool %d times, want once", n)
	}
	if n, err := sqlstore.One(t.Context(), db, sqlstore.Column[int], `SELECT count(*) FROM locks`); n != 0 || err != nil {
		t.Errorf("%d locks are left: %v", n, err)
	}
}

func TestCommitWritesNoFileWithoutItsLock(t *testing.T) {
	url := pgtest.URL(t)
	db := openAt(t, url, time.Hour)
	w := st.Begin(t, db, "a")
	unlock, err := db.Lock(t.Context(), "team")
	st.OK(t, err)
	defer unlock()
	pgtest.Exec(t, url, `UPDATE locks SET holder = 'another process'`)
	st.Is(t, w.Commit(t, w.FileBatch("team", "one")), storage.ErrLeaseLost)
	st.Is(t, errOf(db.File(t.Context(), "team", "one")), storage.ErrNotFound)
	wantEntries(t, db, "a", 0)
}

func TestLockAcrossHandles(t *testing.T) {
	url := pgtest.URL(t)
	st.Exclusion(t, openAt(t, url, DefaultLease), openAt(t, url, DefaultLease))
}

func TestCloseReleasesLeases(t *testing.T) {
	url := pgtest.URL(t)
	db := openAt(t, url, DefaultLease)
	st.Begin(t, db, "a")
	st.OK(t, db.Close())
	st.Begin(t, openAt(t, url, DefaultLease), "a")
}

func TestHeartbeatKeepsALease(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	db := openAt(t, url, shortLease)
	w := st.Begin(t, db, "a")
	for range Pool(db).Config().MaxConns { // even with every connection taken
		conn, err := Pool(db).Acquire(t.Context())
		st.OK(t, err)
		time.AfterFunc(shortLease*5/4, conn.Release)
	}
	time.Sleep(shortLease * 5 / 4)
	st.Is(t, errOf(openAt(t, url, DefaultLease).Acquire(t.Context(), "a")), storage.ErrBusy)
	st.OK(t, w.Append(t, "still mine"))
}

// The database rejects the commit even before the holder knows that its lease expired.
func TestDatabaseFencesAnExpiredHolder(t *testing.T) {
	url := pgtest.URL(t)
	db, other := openAt(t, url, time.Hour), openAt(t, url, DefaultLease)
	w := st.Begin(t, db, "a")
	pgtest.Exec(t, url, `UPDATE holders SET expires = now()`)
	st.Is(t, w.Append(t, "expired"), storage.ErrLeaseLost)
	successor := st.Begin(t, other, "a")
	st.Is(t, w.Append(t, "taken over"), storage.ErrLeaseLost)
	w.End(t)
	st.OK(t, successor.Append(t, "one"))
	wantEntries(t, other, "a", 1)
}

func TestStalledTransactionIsEnded(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	stalled, db := openAt(t, url, shortLease), openAt(t, url, time.Minute)
	w := st.Begin(t, db, "a")
	err := stalled.Write(t.Context(), func(tx sqlstore.Querier) error {
		st.OK(t, errOf(tx.ExecContext(t.Context(), `UPDATE threads SET title = 'stalled'`)))
		return w.Append(t, "waits for the row")
	})
	st.Is(t, err, storage.ErrUnavailable)
	wantEntries(t, db, "a", 1)
}
