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
	paying := a.submit("t", prompt("pay"))
	stream, err := b.request(t.Context(), "GET "+paying.path()+"/stream", nil)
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
	b.join(c.approve("t"), "success")
	if !a.state("t").lastMessageHas("paid") || d.ledger.count("invoice") != 1 {
		t.Errorf("paid %d times: %s", d.ledger.count("invoice"), a.state("t").results())
	}

	stalled := a.submit("u", prompt("stall"))
	eventually(t, "the run has begun", func() bool { return c.state("u").lastMessageHas("stall") })
	queued := []run{b.submit("u", prompt("order 1")), c.submit("u", prompt("order 2")), a.submit("u", prompt("order 3"))}
	c.must("POST "+stalled.path()+"/cancel", nil, nil)
	b.join(stalled, "interrupted")
	c.join(queued[2], "success")
	var contents []string
	for _, m := range b.state("u").Values.Messages {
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
	r := all[0].submit("t", prompt("work"))
	d.ledger.await(t, "hold")
	all[0].signal(signal)
	began := time.Now()
	all[1].join(r, "success")
	took = time.Since(began)

	if end := all[1].state("t"); !end.lastMessageHas("all done") || !strings.Contains(end.results(), "unknown") || d.ledger.count("hold") != 1 {
		t.Fatalf("the held call ran %d times, and the results are\n%s", d.ledger.count("hold"), end.results())
	}
	return all[0], all[1], took
}

func TestFrozenInstanceLosesItsRunAndWritesNothing(t *testing.T) {
	t.Parallel()
	frozen, successor, took := takeOver(t, syscall.SIGSTOP)
	t.Logf("taken over and finished in %v", took)
	_, db := successor.open()
	eventually(t, "the successor has released the run", func() bool { return successor.metric(t.Context(), "paddock_runs_active") == 0 })
	snapshot := func() (tables []string) {
		for _, table := range []string{"threads", "entries", "links", "seals", "files", "server_runs", "server_events"} {
			tables = append(tables, query[string](t, db, `SELECT coalesce(string_agg(t::text, ' ' ORDER BY t::text), '') FROM `+table+` t`))
		}
		return tables
	}
	check(t, os.Remove(successor.path("disk/b")))
	before := snapshot()

	successor.ledger.release()
	frozen.signal(syscall.SIGCONT)
	eventually(t, "the woken instance has given the run up", func() bool { return frozen.metric(t.Context(), "paddock_runs_active") == 0 })
	if !slices.Equal(before, snapshot()) || successor.read("disk/b") != "" || successor.ledger.count("last") != 1 {
		t.Error("the woken instance wrote")
	}
	frozen.join(frozen.submit("another", prompt("work")), "success")
}

// An instance that freezes before it leases the thread has no lease to lose, so
// only the run's row can stop it.
func TestInstanceFrozenBeforeLeasingWritesNothing(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, pgtest.URL(t), nil, map[string][]object{"work": {say("all done")}})
	all := d.start(2)
	frozen, successor := all[0], all[1]
	_, db := d.open()
	var runs []run
	var leases []*storage.Lease
	for i := range 8 { // several, since each races with the notice that its run was reassigned
		thread, request := fmt.Sprint("t", i), prompt("work")
		request["input"].(object)["files"] = object{"/plan": "old"}
		successor.must("POST /threads", object{"thread_id": thread}, nil)
		lease, err := db.Acquire(t.Context(), thread)
		check(t, err)
		leases, runs = append(leases, lease), append(runs, frozen.submit(thread, request))
	}
	frozen.signal(syscall.SIGSTOP)
	for _, lease := range leases {
		check(t, db.Release(t.Context(), lease))
	}
	for _, r := range runs {
		successor.join(r, "success")
		successor.must("POST /threads/"+r.Thread+"/state", object{"values": object{"files": object{"/plan": "new"}}}, nil)
	}
	before := query[int](t, db, `SELECT count(*) FROM entries`)

	frozen.signal(syscall.SIGCONT)
	eventually(t, "the woken instance has given the runs up", func() bool { return frozen.metric(t.Context(), "paddock_runs_active") == 0 })
	if after := query[int](t, db, `SELECT count(*) FROM entries`); after != before {
		t.Errorf("the woken instance wrote %d entries", after-before)
	}
}

func TestStoppingInstanceFinishesItsToolAndRequeuesTheRun(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, pgtest.URL(t), nil, takeoverScripts)
	all := d.start(2)
	r := all[0].submit("t", prompt("work"))
	d.ledger.await(t, "hold")
	all[0].signal(syscall.SIGTERM)
	eventually(t, "it is not ready", func() bool {
		return statusOf(all[0].try(t.Context(), "GET /ready", nil, nil)) == http.StatusServiceUnavailable
	})
	d.ledger.release()
	all[1].join(r, "success")
	<-all[0].exited.Done()
	if end := all[1].state("t"); all[0].err != nil || !end.lastMessageHas("all done") || strings.Contains(end.results(), "unknown") {
		t.Errorf("it exited with %v, and the results are\n%s", all[0].err, end.results())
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
	a.join(a.submit("t", prompt("build")), "success")
	a.kill()
	check(t, os.RemoveAll(a.data))

	b.join(b.approve("t"), "success")
	stamp := strings.TrimSpace(b.read("disk/reports/stamp"))
	opened, _ := b.open()
	starts := slices.DeleteFunc(records(t, opened, "t"), func(r audit.Record) bool { return r.Event != audit.Intent || r.Changes != nil })
	if results := b.state("t").results(); stamp == "" || !strings.Contains(results, stamp) || len(starts) != 1 || a.read("disk/reports/stamp") != "" {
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
	in.join(in.approve("t"), "success")
	if end := in.state("t"); !end.lastMessageHas("moved") || !strings.Contains(end.results(), "kept in state") || d.ledger.count("invoice") != 1 {
		t.Errorf("the results are\n%s", end.results())
	}
	d.paddock(0, "audit", "verify")
}
