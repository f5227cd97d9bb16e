//go:build linux

package cluster

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/test/internal/servetest"
)

func TestAnyInstanceStreamsJoinsCancelsAndResumes(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, pgtest.URL(t), nil, map[string][]object{
		"order": {say("first")},
		"pay":   {note("hold"), pay("invoice"), say("paid")},
		"stall": {{"text": "never", "delay": "1h"}},
	})
	all := d.start(3)
	a, b, c := all[0], all[1], all[2]

	// A has the run, B streams it, and C answers its interrupt.
	paying := a.Submit("t", servetest.Prompt("pay"))
	stream, err := b.Request(t.Context(), "GET "+paying.Path()+"/stream", nil)
	check(t, err)
	defer stream.Close()
	frames := bufio.NewReader(stream)
	for line := ""; !strings.Contains(line, "ledger_note"); {
		line, err = frames.ReadString('\n')
		check(t, err)
	}
	d.ledger.release()
	if rest, err := io.ReadAll(frames); err != nil || !strings.Contains(string(rest), "__interrupt__") {
		t.Fatalf("the stream ended with %v after\n%s", err, rest)
	}
	b.Join(c.Approve("t"), "success")
	if !a.State("t").LastMessageHas("paid") || d.ledger.count("invoice") != 1 {
		t.Errorf("paid %d times: %s", d.ledger.count("invoice"), a.State("t").Results())
	}

	stalled := a.Submit("u", servetest.Prompt("stall"))
	servetest.Eventually(t, "the run has begun", func() bool { return c.State("u").LastMessageHas("stall") })
	queued := []servetest.Run{b.Submit("u", servetest.Prompt("order 1")), c.Submit("u", servetest.Prompt("order 2")), a.Submit("u", servetest.Prompt("order 3"))}
	c.Must("POST "+stalled.Path()+"/cancel", nil, nil)
	b.Join(stalled, "interrupted")
	c.Join(queued[2], "success")
	var contents []string
	for _, m := range b.State("u").Values.Messages {
		contents = append(contents, strings.Trim(string(m.Content), `"`))
	}
	if want := []string{"stall", "order 1", "first", "order 2", "first", "order 3", "first"}; !slices.Equal(contents, want) {
		t.Errorf("the thread holds %q", contents)
	}
}

var takeoverScripts = map[string][]object{
	"work": {note("hold"), write("/shared/a", "a"), write("/disk/b", "b"), note("last"), say("all done")},
}

// takeOver signals an instance whose run is inside a tool call, and measures how
// long the other instance takes to finish the run.
func takeOver(t testing.TB, signal syscall.Signal) (victim, successor *instance, took time.Duration) {
	d := newDeployment(t, pgtest.URL(t), nil, takeoverScripts)
	all := d.start(2)
	r := all[0].Submit("t", servetest.Prompt("work"))
	d.ledger.await(t, "hold")
	all[0].Signal(signal)
	began := time.Now()
	all[1].Join(r, "success")
	took = time.Since(began)

	if end := all[1].State("t"); !end.LastMessageHas("all done") || !strings.Contains(end.Results(), "unknown") || d.ledger.count("hold") != 1 {
		t.Fatalf("the held call ran %d times, and the results are\n%s", d.ledger.count("hold"), end.Results())
	}
	return all[0], all[1], took
}

func TestFrozenInstanceLosesItsRunAndWritesNothing(t *testing.T) {
	t.Parallel()
	frozen, successor, took := takeOver(t, syscall.SIGSTOP)
	t.Logf("taken over and finished in %v", took)
	_, db := successor.open()
	servetest.Eventually(t, "the successor has released the run", func() bool { return successor.Metric(t.Context(), "paddock_runs_active") == 0 })
	snapshot := func() (tables []string) {
		for _, table := range []string{"threads", "entries", "links", "seals", "files", "server_runs", "server_events"} {
			tables = append(tables, query[string](t, db, `SELECT coalesce(string_agg(t::text, ' ' ORDER BY t::text), '') FROM `+table+` t`))
		}
		return tables
	}
	check(t, os.Remove(successor.path("disk/b")))
	before := snapshot()

	successor.ledger.release()
	frozen.Signal(syscall.SIGCONT)
	servetest.Eventually(t, "the woken instance has given the run up", func() bool { return frozen.Metric(t.Context(), "paddock_runs_active") == 0 })
	if !slices.Equal(before, snapshot()) || successor.read("disk/b") != "" || successor.ledger.count("last") != 1 {
		t.Error("the woken instance wrote")
	}
	frozen.Join(frozen.Submit("another", servetest.Prompt("work")), "success")
}

// An instance that freezes before it leases the thread has no lease to lose, so
// only the run's row can stop it.
func TestInstanceFrozenBeforeLeasingWritesNothing(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, pgtest.URL(t), nil, map[string][]object{"work": {say("all done")}})
	all := d.start(2)
	frozen, successor := all[0], all[1]
	_, db := d.open()
	var runs []servetest.Run
	var leases []*storage.Lease
	for i := range 8 { // several, since each races with the notice that its run was reassigned
		thread, request := fmt.Sprint("t", i), servetest.Prompt("work")
		request["input"].(object)["files"] = object{"/plan": "old"}
		successor.Must("POST /threads", object{"thread_id": thread}, nil)
		lease, err := db.Acquire(t.Context(), thread)
		check(t, err)
		leases, runs = append(leases, lease), append(runs, frozen.Submit(thread, request))
	}
	frozen.Signal(syscall.SIGSTOP)
	for _, lease := range leases {
		check(t, db.Release(t.Context(), lease))
	}
	for _, r := range runs {
		successor.Join(r, "success")
		successor.Must("POST /threads/"+r.Thread+"/state", object{"values": object{"files": object{"/plan": "new"}}}, nil)
	}
	before := query[int](t, db, `SELECT count(*) FROM entries`)

	frozen.Signal(syscall.SIGCONT)
	servetest.Eventually(t, "the woken instance has given the runs up", func() bool { return frozen.Metric(t.Context(), "paddock_runs_active") == 0 })
	if after := query[int](t, db, `SELECT count(*) FROM entries`); after != before {
		t.Errorf("the woken instance wrote %d entries", after-before)
	}
}

func TestStoppingInstanceFinishesItsToolAndRequeuesTheRun(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, pgtest.URL(t), nil, takeoverScripts)
	all := d.start(2)
	r := all[0].Submit("t", servetest.Prompt("work"))
	d.ledger.await(t, "hold")
	all[0].Signal(syscall.SIGTERM)
	servetest.Eventually(t, "it is not ready", func() bool {
		return servetest.StatusOf(all[0].Try(t.Context(), "GET /ready", nil, nil)) == http.StatusServiceUnavailable
	})
	d.ledger.release()
	all[1].Join(r, "success")
	<-all[0].Exited.Done()
	if end := all[1].State("t"); all[0].Err != nil || !end.LastMessageHas("all done") || strings.Contains(end.Results(), "unknown") {
		t.Errorf("it exited with %v, and the results are\n%s", all[0].Err, end.Results())
	}
}

func needSandbox(t *testing.T) {
	testenv.SkipIfShort(t, "runs commands in the sandbox")
	if _, err := sandbox.Probe(t.Context(), sandbox.Config{}); err != nil {
		testenv.Missing(t, err.Error())
	}
}

func TestHeldWritesAreApprovedOnAnotherMachine(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	database := pgtest.URL(t)
	machine := func() *instance {
		return newDeployment(t, database, object{"sandbox": object{"workdir": "/disk"}}, map[string][]object{
			"build": {call("execute", object{"command": "mkdir reports; date +%N | tee reports/stamp"}), say("built")},
		}).start(1)[0]
	}
	a, b := machine(), machine()
	a.Join(a.Submit("t", servetest.Prompt("build")), "success")
	a.Kill()
	check(t, os.RemoveAll(a.data))

	b.Join(b.Approve("t"), "success")
	stamp := strings.TrimSpace(b.read("disk/reports/stamp"))
	opened, _ := b.open()
	starts := slices.DeleteFunc(records(t, opened, "t"), func(r audit.Record) bool { return r.Event != audit.Intent || r.Changes != nil })
	if results := b.State("t").Results(); stamp == "" || !strings.Contains(results, stamp) || len(starts) != 1 || a.read("disk/reports/stamp") != "" {
		t.Errorf("the command ran %d times, the stamp is %q, and the results are %s", len(starts), stamp, results)
	}
}

func TestPausedThreadMovesFromSQLiteToPostgreSQL(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	d := newDeployment(t, "", nil, map[string][]object{
		"move": {write("/draft", "kept in state"), pay("invoice"), call("read_file", object{"file_path": "/draft"}), say("moved")},
	})
	d.paddock(3, "run", "--thread", "t", "move")
	d.paddock(0, "threads", "export", "--all", "-o", "threads.zip")
	check(t, os.RemoveAll(d.data))

	d.database = database
	d.paddock(0, "threads", "import", "threads.zip")
	in := d.start(1)[0]
	in.Join(in.Approve("t"), "success")
	if end := in.State("t"); !end.LastMessageHas("moved") || !strings.Contains(end.Results(), "kept in state") || d.ledger.count("invoice") != 1 {
		t.Errorf("the results are\n%s", end.Results())
	}
	d.paddock(0, "audit", "verify")
}
