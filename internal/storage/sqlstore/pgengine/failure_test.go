//go:build unix

package pgengine

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	st "github.com/paddock/paddock/internal/storage/storagetest"
)

func TestFrozenHolder(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	db, peer := openAt(t, url, DefaultLease), st.StartPeer(t, url)
	peer.Do("begin a", "append one", "lock root")
	st.Is(t, errOf(db.Acquire(t.Context(), "a")), storage.ErrBusy)

	st.OK(t, peer.Signal(syscall.SIGSTOP))
	w := takeOver(t, db, "a")
	st.OK(t, errOf(db.Lock(t.Context(), "root")))
	if seals := st.Collect(t, db.Seals(t.Context(), 0)); len(seals) != 1 {
		t.Errorf("%d seals, want one for what the frozen holder left", len(seals))
	}

	st.OK(t, peer.Signal(syscall.SIGCONT))
	st.Says(t, peer.Try("append stale"), storage.ErrLeaseLost.Error())
	st.Says(t, peer.Try("mkdir stale"), "lock on the files expired")
	peer.Do("end")
	st.Says(t, peer.Try("begin a"), storage.ErrBusy.Error())
	peer.Do("begin b", "append anew")
	st.OK(t, w.Append(t, "two"))
	wantEntries(t, db, "a", 2)
}

func TestOutages(t *testing.T) {
	t.Parallel()
	cluster := pgtest.StartCluster(t)
	longLived, shortLived := openAt(t, cluster.URL, 2*time.Minute), openAt(t, cluster.URL, shortLease)
	loser := st.Begin(t, shortLived, "loser")

	var (
		wg       sync.WaitGroup
		finished atomic.Bool
		counts   [4]atomic.Int64
	)
	for i := range counts {
		w := st.Begin(t, longLived, fmt.Sprint(i))
		wg.Go(func() {
			for !finished.Load() {
				if err := w.Append(t, "step"); err != nil {
					t.Error(err)
					return
				}
				counts[i].Add(1)
			}
		})
	}
	for counts[0].Load() < 10 && !t.Failed() {
		time.Sleep(time.Millisecond)
	}

	cluster.Stop()
	st.Is(t, errOf(Open(t.Context(), cluster.URL, DefaultLease)), storage.ErrUnavailable)
	st.Is(t, loser.Append(t, "never"), storage.ErrUnavailable)
	<-loser.Lease.Lost
	st.Is(t, loser.Append(t, "never"), storage.ErrLeaseLost)
	finished.Store(true)
	cluster.Start()

	wg.Wait()
	for i := range counts {
		wantEntries(t, longLived, fmt.Sprint(i), int(counts[i].Load()))
	}
	loser.End(t)
	st.OK(t, takeOver(t, shortLived, "loser").Append(t, "again"))
}

// A proxy forwards connections to the database, and can drop responses.
type proxy struct {
	url string
	// dropResponse closes the connection that carries the next "ok" response.
	dropResponse atomic.Bool
	// silent discards every response, as a broken network does.
	silent atomic.Bool
}

func startProxy(t *testing.T, target string) *proxy {
	address, err := url.Parse(target)
	st.OK(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	st.OK(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	server := address.Host
	address.Host = listener.Addr().String()
	p := &proxy{url: address.String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, server)
		}
	}()
	return p
}

func (p *proxy) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
	for buffer := make([]byte, 32<<10); ; {
		n, err := server.Read(buffer)
		if err != nil || bytes.Contains(buffer[:n], []byte("\x00\x02ok")) && p.dropResponse.Swap(false) {
			return
		}
		if !p.silent.Load() {
			_, _ = client.Write(buffer[:n])
		}
	}
}

func TestCommitWithLostResponseIsAppliedOnce(t *testing.T) {
	p := startProxy(t, pgtest.URL(t))
	db := openAt(t, p.url, DefaultLease)
	w := st.Begin(t, db, "a")
	p.dropResponse.Store(true)
	st.OK(t, w.Append(t, "one"))
	if p.dropResponse.Load() {
		t.Fatal("no response was dropped; the test needs sslmode=disable")
	}
	st.OK(t, w.Append(t, "two"))

	// The first attempt has released the lock, which the second must not need.
	unlock, err := db.Lock(t.Context(), "team")
	st.OK(t, err)
	defer unlock()
	p.dropResponse.Store(true)
	st.OK(t, w.Commit(t, w.FileBatch("team", "three")))
	st.OK(t, errOf(db.File(t.Context(), "team", "three")))
	wantEntries(t, db, "a", 3)
}

func TestHolderStopsBeforeAnotherStarts(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	p := startProxy(t, url)
	w := st.Begin(t, openAt(t, p.url, shortLease), "a")
	p.silent.Store(true)
	defer p.silent.Store(false)
	takeOver(t, openAt(t, url, DefaultLease), "a")
	select {
	case <-w.Lease.Lost:
	default:
		t.Error("the thread was taken over before its holder was told to stop")
	}
}
