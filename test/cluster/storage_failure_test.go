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
	"github.com/paddock/paddock/test/internal/servetest"
)

// workScripts returns two scripts. "work" blocks in a tool and then has eight
// side effects, and "pay" needs approval.
func workScripts() map[string][]object {
	steps := []object{note("hold")}
	for i := range 4 {
		steps = append(steps, note(fmt.Sprint("note ", i)), write(fmt.Sprint("/disk/", i), "text"))
	}
	return map[string][]object{"work": append(steps, say("all done")), "pay": {pay("invoice"), say("paid")}}
}

// countEffects counts the side effects of the "work" script, and checks that
// each happened at most once and is in the audit log.
func (d *deployment) countEffects() (count int) {
	d.Helper()
	opened, _ := d.open()
	intents := ""
	for _, record := range records(d, opened, "t") {
		if record.Event == audit.Intent {
			intents += string(record.Args)
		}
	}
	for i := range 4 {
		entry, file := fmt.Sprint("note ", i), fmt.Sprint("disk/", i)
		for name, times := range map[string]int{entry: d.ledger.count(entry), file: strings.Count(d.read(file), "text")} {
			if count += times; times > 1 || times == 1 && !strings.Contains(intents, name) {
				d.Errorf("%s happened %d times, and the audited intents are %s", name, times, intents)
			}
		}
	}
	d.paddock(0, "audit", "verify")
	return count
}

// runWithFault runs the "work" script with paddock run and calls fault midway.
// The command must fail with a message that contains each of says.
func (d *deployment) runWithFault(fault func(), says ...string) {
	d.Helper()
	var output bytes.Buffer
	cmd := d.command("run", "--thread", "t", "work")
	cmd.Stdout, cmd.Stderr = &output, &output
	check(d, cmd.Start())
	d.ledger.await(d, "hold")
	fault()
	d.ledger.release()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		d.Fatalf("the run ended with %v:\n%s", err, &output)
	}
	wantContains(d, output.String(), says...)
}

func wantContains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in\n%s", word, text)
		}
	}
}

// finishWork resumes the "work" script after the fault is fixed, and checks that
// it completes.
func (in *instance) finishWork() {
	in.Helper()
	in.Join(in.Submit("t", object{"assistant_id": "agent"}), "success")
	if count := in.countEffects(); count != 8 || in.ledger.count("hold") != 1 || !in.State("t").LastMessageHas("all done") {
		in.Errorf("%d effects, with the results\n%s", count, in.State("t").Results())
	}
}

// inMountNamespace reports whether the test is running in namespaces where it
// may mount. If it is not, inMountNamespace first reruns the test in new
// namespaces.
func inMountNamespace(t *testing.T) bool {
	const variable = "PADDOCK_TEST_OWN_MOUNTS"
	if os.Getenv(variable) != "" {
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1", servetest.ProgramVariable+"="+servetest.Program(t))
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
func (d *deployment) smallDisk() (fill, free func()) {
	check(d, os.Mkdir(d.data, 0o700))
	if err := syscall.Mount("tmpfs", d.data, "tmpfs", 0, "size=8m"); err != nil {
		d.Fatal("cannot mount: ", err)
	}
	d.Cleanup(func() { check(d, syscall.Unmount(d.data, syscall.MNT_DETACH)) })
	filler := filepath.Join(d.data, "filler")
	return func() {
		if err := os.WriteFile(filler, make([]byte, 9<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			d.Fatalf("filling the disk gave %v", err)
		}
	}, func() { check(d, os.Remove(filler)) }
}

func TestFullDiskStopsRunsUntilSpaceIsFreed(t *testing.T) {
	t.Parallel()
	if !inMountNamespace(t) {
		return
	}
	t.Run("command", func(t *testing.T) {
		d := newDeployment(t, "", nil, workScripts())
		fill, free := d.smallDisk()
		d.runWithFault(fill, "is full", "free some space")
		if free(); d.countEffects() == 8 {
			t.Error("the run continued")
		}
		d.start(1)[0].finishWork()
	})
	t.Run("server", func(t *testing.T) {
		d := newDeployment(t, "", nil, workScripts())
		fill, free := d.smallDisk()
		in := d.start(1)[0]
		r := in.Submit("t", servetest.Prompt("work"))
		d.ledger.await(t, "hold")
		stream, err := in.Request(t.Context(), "GET "+r.Path()+"/stream", nil)
		check(t, err)
		defer stream.Close()
		fill()
		d.ledger.release()
		var frames bytes.Buffer
		_, _ = frames.ReadFrom(stream)
		wantContains(t, frames.String(), "event: error", "free some space")
		if err := in.Try(t.Context(), "POST /threads/u/runs", servetest.Prompt("pay"), nil); servetest.StatusOf(err) != http.StatusInsufficientStorage {
			t.Errorf("a new run got %v", err)
		}
		if free(); d.countEffects() == 8 {
			t.Error("the run continued")
		}
		in.finishWork()
	})
}

// lock blocks all writers, as an open transaction in a SQL shell would.
func (d *deployment) lock() (unlock func()) {
	_, db := d.open()
	statement := map[string]string{
		sqlstore.SQLite:   `UPDATE threads SET title = title`,
		sqlstore.Postgres: `SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = 0; LOCK threads IN EXCLUSIVE MODE`,
	}[db.Dialect()]
	locked, release, released := make(chan bool), make(chan bool), make(chan error)
	go func() {
		released <- db.Write(d.Context(), func(tx sqlstore.Querier) error {
			_, err := tx.ExecContext(d.Context(), statement)
			close(locked)
			<-release
			return err
		})
	}()
	<-locked
	return func() {
		close(release)
		check(d, <-released)
	}
}

func TestLockedDatabaseFailsTheCommand(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, "", nil, workScripts())
	var unlock func()
	d.runWithFault(func() { unlock = d.lock() }, "paddock.db locked", "resume or end it")
	if unlock(); d.countEffects() != 0 {
		t.Error("the run continued")
	}
	d.start(1)[0].finishWork()
}

func TestLockedDatabaseDelaysTheServer(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database string) {
		d := newDeployment(t, database, nil, workScripts())
		in := d.start(1)[0]
		r := in.Submit("t", servetest.Prompt("work"))
		d.ledger.await(t, "hold")
		unlock := d.lock()
		d.ledger.release()
		err := in.Try(t.Context(), "POST /threads/u/runs", servetest.Prompt("pay"), nil)
		acted := d.ledger.count("note 0")
		if unlock(); servetest.StatusOf(err) != http.StatusServiceUnavailable || acted != 0 {
			t.Fatalf("a new run got %v, and the old one acted %d times", err, acted)
		}
		wantContains(t, err.Error(), "locked")
		if in.Join(r, "success"); d.countEffects() != 8 {
			t.Errorf("the results are\n%s", in.State("t").Results())
		}
	})
}

func TestDamagedFileIsRejectedAndUnchanged(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, "", nil, workScripts())
	d.paddock(3, "run", "--thread", "t", "pay")
	path := filepath.Join(d.data, "paddock.db")
	whole, err := os.ReadFile(path)
	check(t, err)
	for name, damaged := range map[string][]byte{
		"no header": append(bytes.Repeat([]byte("x"), 100), whole[100:]...),
		"truncated": whole[:len(whole)/2],
		"bad pages": append(bytes.Clone(whole[:8192]), bytes.Repeat([]byte{0xff}, len(whole)-8192)...),
	} {
		check(t, os.WriteFile(path, damaged, 0o600))
		for _, args := range [][]string{{"resume", "t", "--approve"}, {"serve", "--addr", "127.0.0.1:0"}, {"audit", "verify"}} {
			wantContains(t, d.paddock(1, args...), "damaged", "restore it from a backup")
		}
		if d.ledger.count("invoice") != 0 || d.read("data/paddock.db") != string(damaged) {
			t.Fatalf("%s: the payment was made, or the file was changed", name)
		}
	}
}

func TestCorruptEntryIsNotActedOn(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database string) {
		d := newDeployment(t, database, nil, workScripts())
		d.paddock(3, "run", "--thread", "t", "pay")
		_, db := d.open()
		seq := query[int](t, db, `SELECT max(seq) FROM entries`)
		data := query[[]byte](t, db, `SELECT data FROM entries WHERE seq = $1`, seq)
		check(t, db.Write(t.Context(), func(tx sqlstore.Querier) error {
			_, err := tx.ExecContext(t.Context(), `UPDATE entries SET data = $2 WHERE seq = $1`, seq, append(data, ' '))
			return err
		}))
		wantContains(t, d.paddock(1, "resume", "t", "--approve"), "damaged")
		err := d.start(1)[0].Try(t.Context(), "GET /threads/t/state", nil, nil)
		if servetest.StatusOf(err) != http.StatusInternalServerError || !strings.Contains(err.Error(), "damaged") || d.ledger.count("invoice") != 0 {
			t.Errorf("the server said %v, after %d payments", err, d.ledger.count("invoice"))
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
