package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server/internal/queue"
)

// beforeModel calls check before each model call. An error from check fails the call.
func beforeModel(check func(context.Context) error) func(*paddock.Config, *Config) {
	return func(agent *paddock.Config, _ *Config) {
		agent.Middleware = append(agent.Middleware, paddock.Middleware{Model: func(next paddock.ModelFunc) paddock.ModelFunc {
			return func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
				if err := check(ctx); err != nil {
					return nil, err
				}
				return next(ctx, req, emit)
			}
		}})
	}
}

func TestMultitaskStrategiesAcrossInstances(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		a, b := newTestServer(t, open), newTestServer(t, open)
		hold := func(thread string) string {
			a.wait(thread, promptRequest("hello"))
			run := a.start(thread, promptRequest("hold"))
			<-a.held
			return run
		}

		first := hold("interrupt")
		b.expect(http.StatusConflict, "POST /threads/interrupt/runs", promptRequest("no", "multitask_strategy", "reject"))
		b.expect(http.StatusConflict, "POST /threads/interrupt/state", obj{"values": obj{"todos": []any{}}})
		b.expect(http.StatusConflict, "DELETE "+first, nil)
		b.wait("interrupt", promptRequest("next", "multitask_strategy", "interrupt"))
		b.equal("the interrupted run", b.status(first), "interrupted")
		b.equal("its input is kept", b.prompts("interrupt"), "hello,hold,next")

		first = hold("rollback")
		last := b.wait("rollback", promptRequest("next", "multitask_strategy", "rollback"))
		b.expect(http.StatusNotFound, "GET "+first, nil)
		b.equal("its input and files are gone", b.prompts("rollback")+last.str("files"), "hello,next{}")

		hold("enqueue")
		var queued string
		for i := range 4 {
			queued = []*testServer{a, b}[i%2].start("enqueue", promptRequest(fmt.Sprint(i)))
		}
		b.equal("a queued run and its thread", b.status(queued)+" "+b.status("/threads/enqueue"), "pending busy")
		a.release()
		b.ok("GET "+queued+"/join", nil)
		b.equal("the order", b.prompts("enqueue"), "hello,hold,0,1,2,3")
		b.equal("the list", b.ok("GET /threads/enqueue/runs?limit=2&status=success", nil).each("kwargs", "input", "messages", 0, "content"), "3,2")
	})
}

func TestCancel(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		a, b := newTestServer(t, open), newTestServer(t, open)
		run := a.start("t", promptRequest("hold"))
		<-a.held
		queued := a.start("t", promptRequest("never"))
		waiting := a.listen("GET "+queued+"/stream", nil)
		b.expect(http.StatusAccepted, "POST "+queued+"/cancel?wait=0", nil)
		b.equal("a cancelled run's stream", collect(waiting, nil).of("end").each("status"), "interrupted")
		b.expect(http.StatusNoContent, "POST "+run+"/cancel?wait=1", nil)
		b.equal("the run and its thread", b.status(run)+" "+b.status("/threads/t")+" "+b.prompts("t"), "interrupted idle hold")
		b.expect(http.StatusNoContent, "POST "+run+"/cancel?wait=true", nil)
		b.expect(http.StatusNoContent, "DELETE "+run, nil)
		b.expect(http.StatusNotFound, "GET "+run, nil)

		run = a.start("all", promptRequest("hold"))
		<-a.held
		b.expect(http.StatusNoContent, "POST /runs/cancel?action=rollback", obj{"status": "all"})
		b.waitUntil("the run is gone", func() bool { status, _, _ := b.try("GET "+run, nil); return status == http.StatusNotFound })
		b.equal("what is left", b.prompts("all"), "")

		a.start("doomed", promptRequest("hold"))
		<-a.held
		b.expect(http.StatusNoContent, "DELETE /threads/doomed", nil)
		b.ok("POST /threads", obj{"thread_id": "doomed"})
		b.equal("a new thread's runs", b.ok("GET /threads/doomed/runs", nil).String(), "[]")
	})
}

func TestOnDisconnect(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	hangUp := func(mode string) string {
		stream := r.listen("POST /threads/"+mode+"/runs/stream", promptRequest("hold", "on_disconnect", mode))
		<-r.held
		return "/threads/" + mode + "/runs/" + collect(stream, func(frame) bool { return true })[0].data.str("run_id")
	}
	continued, cancelled := hangUp("continue"), hangUp("cancel")
	r.waitUntil("the run is cancelled", func() bool { return r.status(cancelled) == "interrupted" })
	r.release()
	r.ok("GET "+continued+"/join", nil)
	r.equal("the other run", r.status(continued), "success")
}

// suspendRun leaves a run suspended after its tool has finished, with the server's store still open.
func (r *testServer) suspendRun(thread string) (run string, seen frames) {
	stream := r.listen("POST /threads/"+thread+"/runs/stream", promptRequest("hold"))
	<-r.held
	stopped := make(chan error)
	go func() { stopped <- r.server.Shutdown(context.Background()) }()
	r.waitUntil("new runs are refused", func() bool {
		status, _, _ := r.try("POST /runs", promptRequest("late"))
		return status == http.StatusServiceUnavailable
	})
	r.release()
	if err := <-stopped; err != nil {
		r.t.Fatal(err)
	}
	seen = collect(stream, nil)
	return "/threads/" + thread + "/runs/" + seen[0].data.str("run_id"), seen
}

// slowToReply holds the reply that follows the tool "hold" until the run is stopped.
func slowToReply(agent *paddock.Config, cfg *Config) {
	var calls atomic.Int32
	beforeModel(func(ctx context.Context) error {
		if paddock.CallerFrom(ctx).Thread == "t" && calls.Add(1) > 2 {
			<-ctx.Done()
		}
		return ctx.Err()
	})(agent, cfg)
}

func TestSuspendedRunResumes(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		a := newTestServer(t, open, slowToReply)
		run, seen := a.suspendRun("t")
		a.equal("ends before the restart", seen.of("end").String()+seen.of("error").String(), "nullnull")
		a.stop()

		b := newTestServer(t, open)
		rest := b.with("Last-Event-ID", strconv.FormatInt(seen[len(seen)-1].id, 10)).stream("GET "+run+"/stream", nil)
		b.equal("the attempts", seen.of("metadata").each("attempt")+rest.of("metadata").each("attempt"), "12")
		b.equal("the messages", rest.of("values").at(-1, "messages").each("content"), "hold,,Wrote /notes/held.md.,,released,All is done.")
		b.equal("the end", rest.of("end").each("status"), "success")
		if len(b.held) > 0 {
			t.Error("the tool ran twice")
		}
	})
}

func TestDeadWorkersRunIsTakenOverAFewTimes(t *testing.T) {
	for takeovers, want := range map[int]string{0: "success idle", queue.MaxTakeovers: "error error"} {
		t.Run(want, func(t *testing.T) {
			onBothDatabases(t, func(t *testing.T, open opener) {
				a := newTestServer(t, open, slowToReply)
				run, _ := a.suspendRun("t")
				a.exec(fmt.Sprintf(`UPDATE server_runs SET worker = 'dead', claimed = 0, takeovers = %d WHERE thread = 't'`, takeovers))
				a.stop()

				b := newTestServer(t, open)
				b.ok("GET "+run+"/join", nil)
				b.equal("the run and its thread", b.status(run)+" "+b.status("/threads/t"), want)
				b.equal("the input", b.prompts("t"), "hold")
			})
		})
	}
}

func TestSilentWorkerKeepsARunWhileItHoldsTheThread(t *testing.T) {
	t.Parallel()
	open := onSQLite(t)
	a := newTestServer(t, open, slowToReply)
	run, _ := a.suspendRun("t")
	a.exec(`UPDATE server_runs SET worker = 'silent', claimed = 0 WHERE thread = 't'`)
	lease, err := a.server.db.Acquire(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	b := newTestServer(t, open)
	time.Sleep(2 * silentWait)
	if stored, err := b.server.queue.Run(t.Context(), run[strings.LastIndex(run, "/")+1:]); err != nil || stored.Attempt != 1 {
		t.Fatalf("the run was taken from a live worker: %+v, %v", stored, err)
	}
	if err := a.server.db.Release(t.Context(), lease); err != nil {
		t.Fatal(err)
	}
	b.equal("the reply", b.ok("GET "+run+"/join", nil).str("messages", -1, "content"), "All is done.")
}

const silentWait = 400 * time.Millisecond

func TestFailureIsReportedAndAnOutageIsRetried(t *testing.T) {
	t.Parallel()
	var outages atomic.Int32
	r := newTestServer(t, onSQLite(t), beforeModel(func(ctx context.Context) error {
		if paddock.CallerFrom(ctx).Thread == "broken" {
			return errors.New("the model is out")
		} else if outages.Add(1) == 1 {
			return storage.ErrUnavailable
		}
		return nil
	}))
	failed := r.stream("POST /threads/broken/runs/stream", promptRequest("hello"))
	r.contains("the error event", failed.of("error").each("message"), "the model is out")
	r.equal("the end and the thread", failed.of("end").each("status")+" "+r.status("/threads/broken"), "error error")
	r.contains("a wait", r.wait("broken", promptRequest("again")).str("__error__", "message"), "the model is out")

	retried := r.stream("POST /threads/t/runs/stream", promptRequest("hello"))
	r.equal("attempts, end and input", retried.of("metadata").each("attempt")+" "+retried.of("end").each("status")+" "+r.prompts("t"), "1,2 success hello")
}

func TestRunWaitsForAThreadThatAnotherProgramHolds(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	direct, err := r.agent.Start(t.Context(), paddock.Request{Thread: "my thread/1", Prompt: "hold"})
	if err != nil {
		t.Fatal(err)
	}
	<-r.held
	const thread = "my%20thread%2F1"
	r.expect(http.StatusConflict, "POST /threads/"+thread+"/runs", promptRequest("no", "multitask_strategy", "reject"))
	run := r.start(thread, promptRequest("next"))
	r.release()
	if _, err := direct.Wait(); err != nil {
		t.Fatal(err)
	}
	r.ok("GET "+run+"/join", nil)
	r.equal("the prompts", r.prompts(thread), "hold,next")
}

func TestThreadlessRuns(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	count := func() string { return r.ok("POST /threads/count", nil).String() }
	r.equal("the reply", r.ok("POST /runs/wait", promptRequest("hello")).str("messages", -1, "content"), "All is done.")
	r.equal("the end", r.stream("POST /runs/stream", promptRequest("hello")).of("end").each("status"), "success")
	r.waitUntil("their threads are gone", func() bool { return count() == "0" })
	r.stream("POST /runs/stream", promptRequest("report"))
	r.stream("POST /runs/stream", promptRequest("hello", "on_completion", "keep"))
	r.equal("a paused thread and a kept one", count(), "2")

	r.expect(http.StatusUnprocessableEntity, "POST /runs/batch", []obj{promptRequest("one"), {"assistant_id": "desk"}})
	r.equal("threads after a bad batch", count(), "2")
	id := r.ok("POST /runs/batch", []obj{promptRequest("one"), promptRequest("two")}).str(1, "run_id")
	r.equal("a batch's run", r.with("Last-Event-ID", "-1").stream("GET /runs/"+id+"/stream", nil).of("values").str(0, "messages", 0, "content"), "two")
}

func TestDelayedRunLetsOthersPass(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		r := newTestServer(t, open)
		later := r.start("t", promptRequest("later", "after_seconds", 3600))
		r.wait("t", promptRequest("now", "multitask_strategy", "reject"))
		r.equal("the run and its thread", r.status(later)+" "+r.status("/threads/t"), "pending idle")
		r.wait("t", promptRequest("soon", "after_seconds", 0.05))
		r.exec(`UPDATE server_runs SET due = 0 WHERE status = 'pending'`)
		r.ok("GET "+later+"/join", nil)
		r.equal("the order", r.prompts("t"), "now,soon,later")
	})
}

func TestCronFiresOnceAmongInstances(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		a, b, c := newTestServer(t, open), newTestServer(t, open), newTestServer(t, open)
		a.ok("POST /threads", obj{"thread_id": "t"})
		for _, schedule := range []string{"", "* *", "0 0 30 2 *", "TZ=", "61 * * * *"} {
			a.expect(http.StatusUnprocessableEntity, "POST /runs/crons", promptRequest("tick", "schedule", schedule))
		}
		a.expect(http.StatusUnprocessableEntity, "POST /runs/crons", promptRequest("tick", "schedule", "* * * * *", "timezone", "Mars/Base"))
		cron := a.ok("POST /threads/t/runs/crons", promptRequest("tick", "schedule", "0 9 29 2 *", "metadata", obj{"n": 1}))
		a.contains("the next firing", cron.str("next_run_date"), "-02-29T09:00:00Z")
		a.ok("POST /runs/crons", promptRequest("tock", "schedule", "0 9 29 2 *", "on_run_completed", "keep"))

		for firing := 1; firing <= 3; firing++ {
			a.exec(fmt.Sprint(`UPDATE server_crons SET due = `, firing))
			a.waitUntil("both have fired", func() bool {
				return strings.Count(a.ok("POST /runs/crons/search", nil).each("next_run_date"), "-02-29") == 2
			})
		}
		b.waitUntil("the runs have ended", func() bool { return b.status("/threads/t") == "idle" })
		b.equal("the thread's runs", b.prompts("t"), "tick,tick,tick")
		b.equal("threads", b.ok("POST /threads/count", nil).String(), "4")

		path := "/runs/crons/" + cron.str("cron_id")
		patched := c.ok("PATCH "+path, obj{"enabled": false, "schedule": nil})
		c.equal("a disabled cron", patched.str("next_run_date")+" "+patched.str("schedule"), "null 0 9 29 2 *")
		c.equal("an ended cron", c.ok("PATCH "+path, obj{"enabled": true, "end_time": "2001-01-01T00:00:00Z"}).str("next_run_date"), "null")
		c.equal("a search", c.ok("POST /runs/crons/search", obj{"metadata": obj{"n": 1}}).each("thread_id"), "t")
		c.expect(http.StatusNoContent, "DELETE "+path, nil)
		c.equal("crons", c.ok("POST /runs/crons/count", obj{"assistant_id": "desk"}).String(), "1")
	})
}

func TestLimits(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), func(_ *paddock.Config, cfg *Config) { cfg.Limits = Limits{Body: 1000, Runs: 1, Queued: 1, Streams: 1} })
	r.contains("a large body", r.expect(http.StatusRequestEntityTooLarge, "POST /runs", promptRequest(strings.Repeat("x", 1000))).str("detail"), "1000 bytes")
	first := r.listen("POST /threads/a/runs/stream", promptRequest("hold"))
	<-r.held
	r.expect(http.StatusTooManyRequests, "POST /threads/a/runs/stream", promptRequest("no"))
	queued := r.start("b", promptRequest("hello"))
	r.expect(http.StatusTooManyRequests, "POST /threads/b/runs", promptRequest("no"))
	r.equal("a run without a slot", r.status(queued), "pending")
	r.release()
	collect(first, nil)
	r.waitUntil("it has its turn", func() bool { return r.status(queued) == "success" })
}

func TestUnsupportedFeaturesAreReported(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	r.ok("POST /threads", obj{"thread_id": "t"})
	message := func(m any) obj { return request("input", obj{"messages": []any{m}}, nil) }
	for part, body := range map[string]any{
		"webhook": promptRequest("x", "webhook", "/hook"), "interrupt_on": promptRequest("x", "interrupt_before", "*"), "debug": promptRequest("x", "stream_mode", "debug"),
		"goto": request("command", obj{"goto": "__end__"}, nil), "enqueue": promptRequest("x", "multitask_strategy", "merge"),
		"assistant_id": obj{}, "not valid JSON": "{", `"metadata" must be an object`: promptRequest("x", "metadata", 1), "needs input": obj{"assistant_id": "desk"},
		"system": message(obj{"role": "system", "content": "x"}), "own notes": message(obj{"type": "human", "id": "note-1", "content": "x"}),
		"fetches no URL": message(obj{"type": "human", "content": []obj{{"type": "image_url", "image_url": "https://example.com/a.png"}}}),
	} {
		r.contains("the refusal", r.expect(http.StatusUnprocessableEntity, "POST /threads/t/runs", body).str("detail"), part)
	}
	r.equal("runs", r.ok("GET /threads/t/runs", nil).String(), "[]")
	r.contains("an unknown assistant", r.expect(http.StatusNotFound, "POST /threads/t/runs", promptRequest("x", "assistant_id", "x")).str("detail"), "desk")
	r.expect(http.StatusNotFound, "POST /threads/none/runs", request("input", obj{"messages": "x"}, nil))
	r.contains("a route", r.expect(http.StatusNotFound, "POST /ui/desk", nil).str("detail"), "does not serve")
}

func TestEventsAndUnclaimedResultsExpire(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		a := newTestServer(t, open)
		old := a.start("t", promptRequest("hello"))
		threadless := a.ok("POST /runs", promptRequest("hello"))
		a.ok("GET "+old+"/join", nil)
		a.ok("GET /threads/"+threadless.str("thread_id")+"/runs/"+threadless.str("run_id")+"/join", nil)
		a.exec(`UPDATE server_runs SET updated = 0`)
		recent := a.start("t", promptRequest("hello"))
		a.ok("GET "+recent+"/join", nil)
		a.exec(`UPDATE server_events SET created = 0`)

		b := newTestServer(t, open).with("Last-Event-ID", "-1")
		b.waitUntil("the run's own thread is gone", func() bool { return b.ok("POST /threads/count", nil).String() == "1" })
		b.equal("an old run", fmt.Sprint(len(b.stream("GET "+old+"/stream", nil))), "1")
		b.equal("a recent run", b.stream("GET "+recent+"/stream", nil).of("metadata").each("attempt"), "1")
	})
}

func TestEachAgentKeepsItsOwnRules(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, cfg *Config) {
		strict := *agent
		strict.Name = "strict"
		strict.Permissions = append([]policy.Rule{{Ops: policy.Read, Paths: []string{"/notes/**"}, Mode: policy.Deny}}, agent.Permissions...)
		other, err := paddock.New(strict)
		if err != nil {
			t.Fatal(err)
		}
		cfg.Agents = append(cfg.Agents, other)
	})
	r.ok("POST /threads", obj{"thread_id": "t", "metadata": obj{"graph_id": "desk"}})
	r.wait("t", promptRequest("report", "assistant_id", "strict"))
	r.equal("the files", r.values("t").str("files")+r.ok("POST /threads/t/history", nil).str(0, "values", "files"), "{}{}")
	r.contains("another agent's answer", r.expect(http.StatusUnprocessableEntity, "POST /threads/t/runs", resumeRequest(decision("approve"))).str("detail"), "strict")
}

func TestBadRequestErrorsNameTheFix(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	run := r.ok("POST /threads/t/runs", "\uFEFF"+doc{promptRequest("hello")}.String())
	r.equal("a request with a byte order mark", run.str("kwargs", "if_not_exists"), "create")
	r.ok("GET /threads/t/runs/"+run.str("run_id")+"/join", nil)
	r.wait("t", request("input", obj{}, nil))
	misspelt := request("input", obj{"message": "hello"}, nil)
	r.contains("a misspelt key", r.expect(http.StatusUnprocessableEntity, "POST /threads/t/runs", misspelt).str("detail"), `no "messages"`)
	r.contains("an answer without a thread", r.expect(http.StatusUnprocessableEntity, "POST /runs", resumeRequest(decision("approve"))).str("detail"), "needs the thread")
}
