//go:build linux

package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/testenv"
)

// busywork waits in a tool, and then has one effect after another.
func busywork() map[string][]object {
	steps := []object{note("hold")}
	for i := range 4 {
		steps = append(steps, note(fmt.Sprint("note ", i)), write(fmt.Sprint("/disk/", i), "text"))
	}
	return map[string][]object{"work": append(steps, say("all done")), "pay": {pay("invoice"), say("paid")}}
}

// effects counts what busywork has done to the world, which the audit log must account for.
func (s *site) effects() (count int) {
	s.Helper()
	opened, _ := s.open()
	intents := ""
	for _, record := range records(s, opened, "t") {
		if record.Event == audit.Intent {
			intents += string(record.Args)
		}
	}
	for i := range 4 {
		entry, file := fmt.Sprint("note ", i), fmt.Sprint("disk/", i)
		for name, times := range map[string]int{entry: s.ledger.count(entry), file: strings.Count(s.read(file), "text")} {
			if count += times; times > 1 || times == 1 && !strings.Contains(intents, name) {
				s.Errorf("%s happened %d times, and the audited intents are %s", name, times, intents)
			}
		}
	}
	s.paddock(0, "audit", "verify")
	return count
}

// stopsAt runs busywork in the command, brings about a fault midway, and wants a failure that says what to do.
func (s *site) stopsAt(fault func(), says ...string) {
	s.Helper()
	var output bytes.Buffer
	cmd := s.command("run", "--thread", "t", "work")
	cmd.Stdout, cmd.Stderr = &output, &output
	check(s, cmd.Start())
	s.ledger.await(s, "hold")
	fault()
	s.ledger.release()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		s.Fatalf("the run ended with %v:\n%s", err, &output)
	}
	wantWords(s, output.String(), says...)
}

func wantWords(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in\n%s", word, text)
		}
	}
}

// finishes continues busywork once the fault is mended.
func (in *instance) finishes() {
	in.Helper()
	in.join(in.submit("t", object{"assistant_id": "agent"}), "success")
	if count := in.effects(); count != 8 || in.ledger.count("hold") != 1 || !in.state("t").said("all done") {
		in.Errorf("%d effects, with the results\n%s", count, in.state("t").results())
	}
}

// inOwnMounts reports whether the test is in namespaces where it may mount. If
// not, it has run the test again in some.
func inOwnMounts(t *testing.T) bool {
	const variable = "PADDOCK_TEST_OWN_MOUNTS"
	if os.Getenv(variable) != "" {
		return true
	}
	check(t, build())
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-paddock", *binary)
	cmd.Env = append(os.Environ(), variable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if output, err := cmd.CombinedOutput(); cmd.ProcessState == nil || bytes.Contains(output, []byte("cannot mount")) {
		testenv.Missing(t, "allow unprivileged user namespaces to run this test")
	} else if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

// smallDisk puts the data folder on a disk of its own.
func (s *site) smallDisk() (fill, free func()) {
	check(s, os.Mkdir(s.data, 0o700))
	if err := syscall.Mount("tmpfs", s.data, "tmpfs", 0, "size=8m"); err != nil {
		s.Fatal("cannot mount: ", err)
	}
	s.Cleanup(func() { check(s, syscall.Unmount(s.data, syscall.MNT_DETACH)) })
	ballast := filepath.Join(s.data, "ballast")
	return func() {
		if err := os.WriteFile(ballast, make([]byte, 9<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			s.Fatalf("filling the disk gave %v", err)
		}
	}, func() { check(s, os.Remove(ballast)) }
}

func TestAFullDiskStopsWorkUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	if !inOwnMounts(t) {
		return
	}
	t.Run("command", func(t *testing.T) {
		s := newSite(t, "", nil, busywork())
		fill, free := s.smallDisk()
		s.stopsAt(fill, "is full", "free some space")
		if free(); s.effects() == 8 {
			t.Error("the run went on")
		}
		s.start(1)[0].finishes()
	})
	t.Run("server", func(t *testing.T) {
		s := newSite(t, "", nil, busywork())
		fill, free := s.smallDisk()
		in := s.start(1)[0]
		r := in.submit("t", prompt("work"))
		s.ledger.await(t, "hold")
		stream, err := in.request(t.Context(), "GET "+r.path()+"/stream", nil)
		check(t, err)
		defer stream.Close()
		fill()
		s.ledger.release()
		var frames bytes.Buffer
		_, _ = frames.ReadFrom(stream)
		wantWords(t, frames.String(), "event: error", "free some space")
		if err := in.try(t.Context(), "POST /threads/u/runs", prompt("pay"), nil); statusOf(err) != http.StatusInsufficientStorage {
			t.Errorf("a new run got %v", err)
		}
		if free(); s.effects() == 8 {
			t.Error("the run went on")
		}
		in.finishes()
	})
}

// lock keeps all writers out, as someone's shell in a transaction would.
func (s *site) lock() (unlock func()) {
	_, db := s.open()
	statement := map[string]string{
		sqlstore.SQLite:   `UPDATE threads SET title = title`,
		sqlstore.Postgres: `SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = 0; LOCK threads IN EXCLUSIVE MODE`,
	}[db.Dialect()]
	locked, release, released := make(chan bool), make(chan bool), make(chan error)
	go func() {
		released <- db.Write(s.Context(), func(tx sqlstore.Querier) error {
			_, err := tx.ExecContext(s.Context(), statement)
			close(locked)
			<-release
			return err
		})
	}()
	<-locked
	return func() {
		close(release)
		check(s, <-released)
	}
}

func TestALockedDatabaseStopsTheCommand(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil, busywork())
	var unlock func()
	s.stopsAt(func() { unlock = s.lock() }, "paddock.db locked", "resume or end it")
	if unlock(); s.effects() != 0 {
		t.Error("the run went on")
	}
	s.start(1)[0].finishes()
}

func TestALockedDatabaseHoldsTheServerUp(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database string) {
		s := newSite(t, database, nil, busywork())
		in := s.start(1)[0]
		r := in.submit("t", prompt("work"))
		s.ledger.await(t, "hold")
		unlock := s.lock()
		s.ledger.release()
		err := in.try(t.Context(), "POST /threads/u/runs", prompt("pay"), nil)
		acted := s.ledger.count("note 0")
		if unlock(); statusOf(err) != http.StatusServiceUnavailable || acted != 0 {
			t.Fatalf("a new run got %v, and the old one acted %d times", err, acted)
		}
		wantWords(t, err.Error(), "locked")
		if in.join(r, "success"); s.effects() != 8 {
			t.Errorf("the results are\n%s", in.state("t").results())
		}
	})
}

func TestADamagedFileIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil, busywork())
	s.paddock(3, "run", "--thread", "t", "pay")
	path := filepath.Join(s.data, "paddock.db")
	whole, err := os.ReadFile(path)
	check(t, err)
	for name, damaged := range map[string][]byte{
		"no header": append(bytes.Repeat([]byte("x"), 100), whole[100:]...),
		"cut short": whole[:len(whole)/2],
		"bad pages": append(bytes.Clone(whole[:8192]), bytes.Repeat([]byte{0xff}, len(whole)-8192)...),
	} {
		check(t, os.WriteFile(path, damaged, 0o600))
		for _, args := range [][]string{{"resume", "t", "--approve"}, {"serve", "--addr", "127.0.0.1:0"}, {"audit", "verify"}} {
			wantWords(t, s.paddock(1, args...), "damaged", "restore it from a backup")
		}
		if s.ledger.count("invoice") != 0 || s.read("data/paddock.db") != string(damaged) {
			t.Fatalf("%s: the payment was made, or the file was changed", name)
		}
	}
}

func TestAChangedEntryIsNotActedOn(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database string) {
		s := newSite(t, database, nil, busywork())
		s.paddock(3, "run", "--thread", "t", "pay")
		_, db := s.open()
		seq := query[int](t, db, `SELECT max(seq) FROM entries`)
		data := query[[]byte](t, db, `SELECT data FROM entries WHERE seq = $1`, seq)
		check(t, db.Write(t.Context(), func(tx sqlstore.Querier) error {
			_, err := tx.ExecContext(t.Context(), `UPDATE entries SET data = $2 WHERE seq = $1`, seq, append(data, ' '))
			return err
		}))
		wantWords(t, s.paddock(1, "resume", "t", "--approve"), "damaged")
		err := s.start(1)[0].try(t.Context(), "GET /threads/t/state", nil, nil)
		if statusOf(err) != http.StatusInternalServerError || !strings.Contains(err.Error(), "damaged") || s.ledger.count("invoice") != 0 {
			t.Errorf("the server said %v, after %d payments", err, s.ledger.count("invoice"))
		}
	})
}

func eachDatabase(t *testing.T, test func(t *testing.T, database string)) {
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, "")
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, pgtest.URL(t))
	})
}
