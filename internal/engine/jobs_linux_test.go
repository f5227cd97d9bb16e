package engine_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
)

// A jobFixture keeps one agent from run to run. Its model makes the call that a test asks for.
type jobFixture struct {
	*fixture
	dir    string
	live   *paddock.Agent
	next   atomic.Pointer[script.Call]
	events []string
}

func newJobFixture(t *testing.T, files map[string]string, configure func(*paddock.Config)) *jobFixture {
	dir, mounts := disk(t, files)
	f := &jobFixture{dir: dir}
	cfg := paddock.Config{Mounts: mounts, Sandbox: needSandbox(t), Model: modelFunc{window: 200_000, generate: func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
		if call := f.next.Swap(nil); call != nil {
			return calling(*call), nil
		}
		return say("done"), nil
	}}}
	if configure != nil {
		configure(&cfg)
	}
	f.fixture = newFixture(t, cfg)
	f.live = f.agent()
	t.Cleanup(func() { check(t, f.live.Close()) })
	return f
}

func (f *jobFixture) run(req paddock.Request, call script.Call, want paddock.RunStatus) paddock.Result {
	f.Helper()
	f.next.Store(&call)
	req.Thread, req.Prompt = threadID, "go"
	run, err := f.live.Start(f.Context(), req)
	check(f, err)
	for event := range run.Events(f.Context()) {
		if event.Type == paddock.EventJob {
			f.events = append(f.events, event.Job.ID+" "+string(event.Job.State))
		}
	}
	return f.wait(run, want)
}

// do makes a call in a run of its own, and checks the start of its result.
func (f *jobFixture) do(call script.Call, prefix string) string {
	f.Helper()
	f.run(paddock.Request{}, call, paddock.Finished)
	return f.wantLast(prefix)
}

func (f *jobFixture) wantLast(prefix string) string {
	f.Helper()
	results := f.results()
	last := results[len(results)-1]
	if !strings.HasPrefix(last, prefix) {
		f.Fatalf("got %q, want it to start with %q", last, prefix)
	}
	return last
}

func (f *jobFixture) ask(call script.Call) paddock.Action {
	f.Helper()
	return f.run(paddock.Request{}, call, paddock.Interrupted).Interrupt.Actions[0]
}

func (f *jobFixture) decide(decision paddock.Decision, prefix string) string {
	f.Helper()
	run, err := f.live.Resume(f.Context(), paddock.Answer{Thread: threadID, Interrupt: f.thread().Interrupt.ID, Decisions: []paddock.Decision{decision}})
	check(f, err)
	f.wait(run, paddock.Finished)
	return f.wantLast(prefix)
}

func (f *jobFixture) awaitEnd() {
	f.Helper()
	eventually(f, "the jobs end", func() bool {
		return !slices.ContainsFunc(f.live.Jobs(threadID), func(job paddock.Job) bool { return job.State == paddock.JobRunning })
	})
}

func background(command string) script.Call {
	return script.Call{Name: "execute", Args: args{"command": command, "background": true, "timeout": 0.01}}
}

func job(id, action, text string) script.Call {
	return script.Call{Name: "job", Args: args{"id": id, "action": action, "text": text}}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// uniqueName returns a name for a process, which `exec -a` can give it.
func uniqueName() string {
	return fmt.Sprintf("paddock-test-%d-%d", os.Getpid(), time.Now().UnixNano())
}

func awaitProcess(t testing.TB, name string, want bool) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s running is %v", name, want), func() bool {
		files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		return want == slices.ContainsFunc(files, func(file string) bool {
			line, _ := os.ReadFile(file)
			return bytes.HasPrefix(line, []byte(name))
		})
	})
}

func TestADevServerSeesEveryEdit(t *testing.T) {
	testenv.SkipIfShort(t, "starts Node.js")
	testenv.Program(t, "node")
	testenv.Program(t, "curl")
	name := uniqueName()
	// The server puts what it has seen in its title, so that no call is needed to observe it.
	f := newJobFixture(t, map[string]string{"src/page": "one", "server.js": `
		const fs = require('fs'); let page
		const load = () => { try { page = fs.readFileSync('src/page', 'utf8'); process.title = process.argv[2] + page } catch {} }
		require('http').createServer((_, res) => res.end(page)).listen(8123, '127.0.0.1', () => { fs.watch('src', load); load() })`,
	}, nil)
	f.do(background("node server.js "+name), "[job-1 started")
	awaitProcess(t, name+"one", true)
	f.do(edit("/ws/src/page", "one", "two"), "")
	awaitProcess(t, name+"two", true)
	_, err := f.live.Undo(t.Context(), threadID, "")
	check(t, err)
	awaitProcess(t, name+"one", true)
	_, err = f.live.Update(t.Context(), paddock.Update{Thread: threadID, Files: map[string][]byte{"/ws/src/page": []byte("saved")}})
	check(t, err)
	awaitProcess(t, name+"saved", true)
	f.do(execute("curl -s 127.0.0.1:8123"), "[Command succeeded with exit code 0]\nsaved")
	f.do(job("job-1", "stop", ""), "[job-1 was stopped")
	awaitProcess(t, name, false)
	if f.events[0] != "job-1 running" || len(f.live.Jobs(threadID)) > 0 {
		t.Errorf("the events are %q, and the jobs %v", f.events, f.live.Jobs(threadID))
	}
}

func TestAJobsWritesAreJudged(t *testing.T) {
	f := newJobFixture(t, nil, func(cfg *paddock.Config) {
		cfg.Permissions = append([]policy.Rule{rule(policy.Write, policy.Deny, "/ws/locked")}, reportsNeedApproval...)
	})
	f.do(background("mkdir reports; echo a >reports/a; echo b >locked; printf '\\033[31mred\\033[0m'; exit 3"), "[job-1 started")
	f.awaitEnd()
	// Another thread must not take the session that holds the job's writes.
	f.next.Store(new(execute("true")))
	other, err := f.live.Start(t.Context(), paddock.Request{Prompt: "go"})
	check(t, err)
	f.wait(other, paddock.Finished)

	held := f.ask(job("job-1", "output", ""))
	if !held.Held || *held.ExitCode != 3 || !strings.HasSuffix(held.Output, "\nred") || !strings.Contains(held.Output, "those of job-1") || held.DroppedCount != 1 || held.Dropped[0].Path != "/ws/locked" {
		t.Errorf("got %+v", held)
	}
	f.wantFile("/ws/reports/a", absent)
	f.decide(approve, "[These writes were denied")
	f.wantFile("/ws/reports/a", "a\n")
	f.wantFile("/ws/locked", absent)
	f.do(job("job-1", "output", ""), "[job-1 ended with exit code 3]\n<no new output>")
}

func TestOnlySoManyThreadsKeepTheWritesOfUnreadJobs(t *testing.T) {
	testenv.SkipIfShort(t, "starts over a hundred sandboxes")
	f := newJobFixture(t, nil, nil)
	leaveUnread := func(threads int) {
		for range threads {
			f.next.Store(new(background("true")))
			id := rand.Text()
			other, err := f.live.Start(t.Context(), paddock.Request{Thread: id, Prompt: "go"})
			check(t, err)
			f.wait(other, paddock.Finished)
			eventually(t, "the job ends", func() bool { return f.live.Jobs(id)[0].State == paddock.JobExited })
		}
	}
	// The first job to start is among the last to end, so it has waited little.
	f.do(background("sleep 600"), "[job-1 started")
	leaveUnread(66)
	check(t, f.live.StopJob(t.Context(), threadID, "job-1", ""))
	leaveUnread(2)
	f.run(paddock.Request{}, job("job-1", "output", ""), paddock.Finished)
	if result := f.wantLast(""); strings.Contains(result, "dropped") {
		t.Errorf("got %q", result)
	}

	f.do(background("echo b >dropped; echo printed"), "[job-2 started")
	f.awaitEnd()
	leaveUnread(65)
	f.run(paddock.Request{}, job("job-2", "output", ""), paddock.Finished)
	if result := f.wantLast(""); !strings.Contains(result, "its last writes were dropped") || !strings.Contains(result, "printed") {
		t.Errorf("got %q", result)
	}
	f.wantFile("/ws/dropped", absent)
}

func TestAJobCanBeReadAgainAfterItsWritesAreRejected(t *testing.T) {
	testenv.SkipIfShort(t, "waits for background jobs")
	f := newJobFixture(t, nil, func(cfg *paddock.Config) { cfg.Permissions = reportsNeedApproval })
	f.do(background("mkdir reports; touch reports/a"), "[job-1 started")
	f.awaitEnd()
	output := job("job-1", "output", "")
	f.ask(output)
	f.next.Store(&output)
	f.decide(reject, "[job-1 ended with exit code 0]")
	f.wantFile("/ws/reports/a", absent)
}

func TestTheVerdictComesBeforeTheOutput(t *testing.T) {
	f := newJobFixture(t, nil, func(cfg *paddock.Config) {
		cfg.Permissions = append([]policy.Rule{rule(policy.Write, policy.Deny, "/ws/locked")}, reportsNeedApproval...)
	})
	results := []string{f.do(execute("touch locked; echo out"), "[These writes were denied")}
	hold := execute("mkdir -p reports; echo ours >reports/a; echo out")
	if held := f.ask(hold); held.Output != "out" || *held.ExitCode != 0 {
		t.Errorf("got %+v", held)
	}
	results = append(results, f.decide(reject, "!This call ran, but a person rejected its writes"))
	f.ask(hold)
	put(t, filepath.Join(f.dir, "reports/a"), "theirs")
	results = append(results, f.decide(approve, "!Error: conflict"))
	for _, result := range results {
		if !strings.HasSuffix(result, "\n[Command ended with exit code 0]\nout") {
			t.Errorf("got %q", result)
		}
	}
	f.do(script.Call{Name: "execute", Args: args{"command": "sleep 600", "timeout": 0.05}}, "!Error: the command timed out")
}

func TestJobInputIsReviewedAsACommand(t *testing.T) {
	testenv.SkipIfShort(t, "waits for background jobs")
	f := newJobFixture(t, nil, func(cfg *paddock.Config) {
		cfg.Sandbox.AllowCommands, cfg.Sandbox.DenyCommands = []string{"sh", "echo"}, []string{"git push"}
		cfg.InterruptOn = map[string]paddock.Review{"execute": {Decisions: []paddock.DecisionType{paddock.Approve}}}
	})
	f.do(background("sh"), "[job-1 started")
	f.do(job("job-1", "input", "git push"), "!Error: this call is denied by sandbox.commands")
	if action := f.ask(job("job-1", "input", "git \\")); action.Verdict.Rule != "interrupt_on: execute" || len(action.Allowed) != 1 {
		t.Errorf("got %+v", action)
	}
	f.decide(approve, "[job-1 is running]")
	f.ask(job("job-1", "input", "push"))
	f.decide(approve, "!Error: the text is refused by sandbox.commands")
	f.ask(job("job-1", "input", "--version; echo x >made; exit 4"))
	f.decide(approve, "")
	f.awaitEnd()
	f.do(job("job-1", "output", ""), "")
	f.wantFile("/ws/made", "x\n")
	f.do(job("job-1", "restart", ""), `!Error: the argument "action"`)
}

func TestASubagentCannotBorrowAJob(t *testing.T) {
	testenv.SkipIfShort(t, "waits for background jobs")
	for want, subagent := range map[string]paddock.Subagent{
		"other rules":           {Permissions: []policy.Rule{rule(policy.Read, policy.Deny, "/ws/secret")}},
		`no tool named \"job\"`: {OnlyTools: []string{"job", "ls"}},
	} {
		subagent.Name, subagent.Description = "narrow", "Has less."
		subagent.Model = script.New(calls(job("job-1", "input", "cat secret")), done)
		f := newJobFixture(t, map[string]string{"secret": "MARK"}, func(cfg *paddock.Config) { cfg.Subagents = []paddock.Subagent{subagent} })
		f.do(background("sh"), "[job-1 started")
		f.do(task("narrow", "read it"), "")
		if stored, _ := json.Marshal(f.thread()); !strings.Contains(string(stored), want) || strings.Contains(string(stored), "MARK") {
			t.Errorf("want %s in %s", want, stored)
		}
	}
}

func TestJobsNeedBothTools(t *testing.T) {
	f := newJobFixture(t, nil, func(cfg *paddock.Config) { cfg.DisableTools = []string{"execute"} })
	f.do(job("job-1", "stop", ""), "!Error: there is no tool")
	f = newJobFixture(t, nil, func(cfg *paddock.Config) {
		cfg.Tools = []tool.Tool{tool.Func("job", "Finds work.", func(context.Context, struct{}) (string, error) { return "hired", nil })}
	})
	f.do(script.Call{Name: "job", Args: args{}}, "hired")
	f.do(background("true"), "!Error: background jobs are not available")
	f = newJobFixture(t, nil, func(cfg *paddock.Config) { cfg.Sandbox.Unconfined = true })
	f.do(background("true"), "!Error: background jobs are not available, because commands run unconfined")
}

func TestJobIDsAreNeverReused(t *testing.T) {
	testenv.SkipIfShort(t, "waits for background jobs")
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	f, name := newJobFixture(t, nil, nil), uniqueName()
	f.do(background("touch late; exec -a "+name+" sleep 600"), "[job-1 started")
	awaitProcess(t, name, true)
	check(t, f.live.Close())
	awaitProcess(t, name, false)
	if f.wantFile("/ws/late", absent); !strings.Contains(logged.String(), "/ws/late") {
		t.Errorf("the warning is %q", &logged)
	}
	f.live = f.agent()
	f.do(job("job-1", "output", ""), "!Error: job-1 is no longer running: jobs end when Paddock restarts")
	f.do(job("job-2", "output", ""), "!Error: there is no job")
	f.run(paddock.Request{From: -1}, background("test ! -e late"), paddock.Finished)
	f.awaitEnd()
	f.do(job("job-2", "output", ""), "[job-2 ended with exit code 0]")
}

func TestStoppingAndDeleting(t *testing.T) {
	testenv.SkipIfShort(t, "waits for background jobs")
	f, name := newJobFixture(t, nil, nil), uniqueName()
	sleep := background("exec -a " + name + " sleep 600")
	for range 8 {
		f.do(sleep, "[job-")
	}
	f.do(sleep, "!Error: this thread has reached its limit of 8 jobs")
	check(t, f.live.StopJob(t.Context(), threadID, "job-2", "ann"))
	records := f.audit()
	if last := records[len(records)-1]; last.Tool != "stop_job" || last.User != "ann" || f.live.Jobs(threadID)[1].State != paddock.JobStopped {
		t.Errorf("got %+v and %+v", last, f.live.Jobs(threadID))
	}
	if err := f.live.StopJob(t.Context(), "another", "job-1", "ann"); !errors.Is(err, paddock.ErrNotFound) {
		t.Errorf("got %v", err)
	}
	f.do(job("job-2", "output", ""), "[job-2 was stopped: a person stopped it]")
	f.do(sleep, "[job-9 started")
	check(t, f.live.DeleteThread(t.Context(), threadID))
	awaitProcess(t, name, false)

	f.do(sleep, "[job-1 started")
	awaitProcess(t, name, true)
	check(t, handle.DB(f.cfg.Store).DeleteThread(t.Context(), threadID)) // as another process would
	awaitProcess(t, name, false)
}

func TestAJobConnectsOnlyWhileARunCanAudit(t *testing.T) {
	testenv.SkipIfShort(t, "waits for background jobs")
	testenv.Program(t, "curl")
	var requests, connections atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	wait := tool.Func("wait", "Waits for a request.", func(ctx context.Context, _ struct{}) (string, error) {
		for before := requests.Load(); requests.Load() < before+2 && ctx.Err() == nil; {
			time.Sleep(10 * time.Millisecond)
		}
		return "connected", nil
	})
	f := newJobFixture(t, nil, func(cfg *paddock.Config) {
		cfg.Sandbox.Network, cfg.Tools = []string{server.Listener.Addr().String()}, []tool.Tool{wait}
	})
	name := uniqueName()
	get := `curl -fs --noproxy '' -x "$HTTP_PROXY" ` + server.URL
	f.do(background("until "+get+"; do sleep 0.05; done; while "+get+"; do sleep 0.05; done; "+
		"(exec -a "+name+" sleep 600) & while :; do "+get+"; sleep 0.05; done"), "[job-1 started")
	f.do(script.Call{Name: "wait", Args: args{}}, "connected")
	awaitProcess(t, name, true) // a connection has been refused
	audited := slices.DeleteFunc(f.audit(), func(r audit.Record) bool { return r.Event != audit.Connect })
	if len(audited) < int(connections.Load()) || audited[0].Tool != "execute" {
		t.Errorf("%d connections were audited as %+v", connections.Load(), audited)
	}
}

func TestNoJobOutlivesAKilledProcess(t *testing.T) {
	const variable = "PADDOCK_TEST_JOB"
	if name := os.Getenv(variable); name != "" {
		newJobFixture(t, nil, nil).do(background(`trap '' TERM HUP; setsid bash -c 'exec -a `+name+` sleep 600' & wait`), "[job-1 started")
		time.Sleep(time.Minute)
		return
	}
	needSandbox(t)
	name := uniqueName()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+name, "TMPDIR="+t.TempDir())
	check(t, child.Start())
	awaitProcess(t, name, true)
	check(t, child.Process.Kill())
	_ = child.Wait()
	awaitProcess(t, name, false)
}
