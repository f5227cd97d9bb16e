//go:build linux

package cluster

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/test/internal/servetest"
)

// probe sends a request without an API key, as a load balancer does.
func (in *instance) probe(path string) (status int, body string) {
	resp, err := http.Get(in.URL() + path)
	check(in, err)
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

func TestReadinessFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	postgres := pgtest.StartCluster(t)
	d := newDeployment(t, postgres.URL, nil, workScripts())
	in := d.start(1)[0]
	await := func(status int, words string) {
		t.Helper()
		servetest.Eventually(t, "readiness says "+words, func() bool {
			got, body := in.probe("/ready")
			return got == status && strings.Contains(body, words) && !strings.Contains(body, "127.0.0.1")
		})
		if alive, _ := in.probe("/ok"); alive != http.StatusOK {
			t.Errorf("liveness says %d", alive)
		}
	}
	await(http.StatusOK, `"ok":true`)
	postgres.Stop()
	await(http.StatusServiceUnavailable, "does not answer")
	postgres.Start()
	await(http.StatusOK, `"ok":true`)

	pgtest.Exec(t, postgres.URL, `INSERT INTO paddock_schema (version_id, is_applied) VALUES (9999, true)`)
	await(http.StatusServiceUnavailable, "a newer Paddock")
	wantContains(t, d.paddock(1, "serve", "--addr", "127.0.0.1:0"), "version 9999", "upgrade this one too")
	// The thread is idle, so an instance that is up to date would start the run at once.
	r := in.Submit("t", servetest.Prompt("pay"))
	servetest.Eventually(t, "the older instance has declined the run", func() bool {
		return strings.Contains(d.read("log"), `"starting runs failed, and will be tried again","error":"the database has schema version 9999`)
	})
	if in.Must("GET "+r.Path(), nil, &r); r.Status != "pending" {
		t.Errorf("the run is %+v", r)
	}
}

// private marks text from users and models. By default no metric, log or trace
// may contain it.
const private = "PRIVATE"

var token = "ghp_" + strings.Repeat("a1B2c3", 6)

func privateWork() map[string][]object {
	return map[string][]object{"work": {
		write("/"+private, private+" text, and "+token),
		call(private+"_tool", object{}),
		call("read_file", object{"file_path": "/" + private + "/missing"}),
		{"text": private + " reply", "usage": object{"input": 70, "output": 5}},
	}}
}

func TestMetricsAndLogsHoldNoContent(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, "", nil, privateWork())
	in := d.start(1, "--log-level", "debug")[0]
	in.Join(in.Submit("t", servetest.Prompt("work "+private)), "success")
	_ = in.Try(t.Context(), "GET /"+private+"?"+private, nil, nil)
	_ = in.Try(t.Context(), private+" /threads/"+private, nil, nil)
	if status, _ := in.probe("/metrics"); status != http.StatusUnauthorized {
		t.Errorf("without a key, metrics answer %d", status)
	}
	var metrics string
	in.Must("GET /metrics", nil, &metrics)
	wantContains(t, metrics,
		`paddock_runs_total{agent="agent",outcome="finished"} 1`,
		`paddock_run_start_delay_seconds_count{agent="agent"} 1`,
		`paddock_model_replies_total{agent="agent"} 4`,
		`paddock_model_tokens_total{agent="agent",kind="output"} 5`,
		`paddock_tool_calls_total{agent="agent",failed="false",tool="write_file",verdict="allow"} 1`,
		`paddock_tool_calls_total{agent="agent",failed="true",tool="other"`,
		`paddock_http_requests_total{route="POST /threads/{thread}/runs",status="200"} 1`,
		`paddock_http_requests_total{route="/",status="404"} 2`,
		"paddock_runs_waiting 0")
	in.Stop()

	log := d.read("log")
	wantContains(t, log, `"msg":"run"`, `"outcome":"finished"`, `"route":"GET /metrics","status":401`)
	for line := range strings.Lines(log) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line of the log is not JSON: %s", line)
		}
	}
	if all := metrics + log; strings.Contains(all, private) || strings.Contains(all, d.key) {
		t.Errorf("content or a key is in\n%s", all)
	}
}

// trace runs privateWork with an OTLP collector, and returns each span as a line of text.
func trace(t *testing.T, env ...string) (lines []string) {
	var mu sync.Mutex
	var spans []*traces.Span
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		var batch traces.TracesData
		if err := proto.Unmarshal(data, &batch); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("the collector got %s: %v", r.URL, err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range batch.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				spans = append(spans, scope.GetSpans()...)
			}
		}
	}))
	d := newDeployment(t, "", nil, privateWork())
	d.env = append(env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_BSP_SCHEDULE_DELAY=10")
	in := d.start(1)[0]
	in.Join(in.Submit("t", servetest.Prompt("work "+private)), "success")
	in.Stop()
	collector.Close()

	for _, span := range spans {
		line := fmt.Sprint(span.GetName(), "; ", span.GetKind(), " ", span.GetStatus().GetCode(), " ", span.GetStatus().GetMessage())
		for _, parent := range spans {
			if slices.Equal(parent.GetSpanId(), span.GetParentSpanId()) {
				line += " in " + parent.GetName()
			}
		}
		for _, attribute := range span.GetAttributes() {
			value := attribute.GetValue()
			line += " " + attribute.GetKey() + "=" + value.GetStringValue()
			if value.GetIntValue() != 0 {
				line += fmt.Sprint(value.GetIntValue())
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func TestTraces(t *testing.T) {
	t.Parallel()
	lines := trace(t)
	if len(lines) != 7 || strings.Contains(strings.Join(lines, ""), private) {
		t.Fatalf("the spans are\n%s", strings.Join(lines, "\n"))
	}
	wantContains(t, lines[1], "execute_tool write_file;", "INTERNAL", "in invoke_agent agent", "gen_ai.operation.name=execute_tool", "gen_ai.tool.name=write_file")
	wantContains(t, lines[4], "execute_tool read_file;", "STATUS_CODE_ERROR", "error.type=_OTHER")
	wantContains(t, lines[5], "chat script.json;", "CLIENT", "in invoke_agent agent", "gen_ai.provider.name=script", "gen_ai.usage.input_tokens=70")
	wantContains(t, lines[6], "invoke_agent agent;", "gen_ai.operation.name=invoke_agent", "gen_ai.conversation.id=t", "paddock.run.status=finished")

	asked := strings.Join(trace(t, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true"), "\n")
	wantContains(t, asked, `gen_ai.input.messages=[{"role":"user","parts":[{"content":"work PRIVATE","type":"text"}]}]`,
		`"finish_reason":"stop"`, `"type":"tool_call_response"`, "gen_ai.tool.call.arguments={")
	if strings.Contains(asked, token) {
		t.Error("a credential is in a trace")
	}
	if lines := trace(t, "OTEL_SDK_DISABLED=true"); lines != nil {
		t.Errorf("disabled, it sent %q", lines)
	}
}

func TestRetentionKeepsUnfinishedThreads(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database string) {
		scripts := workScripts()
		scripts["old"] = []object{write("/old", "old words"), say("done")}
		d := newDeployment(t, database, object{"server": object{"retention": "1s"}}, scripts)
		d.paddock(3, "run", "--thread", "paused", "pay")
		in := d.start(1)[0]
		in.Submit("busy", servetest.Prompt("work"))
		d.ledger.await(t, "hold")
		delayed := servetest.Prompt("old")
		delayed["after_seconds"] = 3600
		in.Submit("delayed", delayed)
		in.Submit("old", servetest.Prompt("old"))

		opened, db := d.open()
		servetest.Eventually(t, "the old thread and its file are gone", func() bool {
			return query[bool](t, db, `SELECT NOT EXISTS (SELECT 1 FROM threads WHERE id = 'old') AND NOT EXISTS (SELECT 1 FROM contents)`)
		})
		log := records(t, opened, "old")
		if kept := query[int](t, db, `SELECT count(*) FROM threads`); kept != 3 || len(log) != 2 || log[1].Rule != "retention" {
			t.Errorf("%d threads are left, and the old one's audit is %v", kept, log)
		}
		d.paddock(0, "audit", "verify")
	})
}

func TestDelayedRunsAndCronsSurviveTheirInstanceAndFireOnce(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, pgtest.URL(t), nil, map[string][]object{"later": {note("later"), say("done")}, "tick": {say("done")}})
	all := d.start(3)
	delayed := servetest.Prompt("later")
	delayed["after_seconds"] = 2
	r := all[0].Submit("t", delayed)
	all[0].Must("POST /threads", object{"thread_id": "ticks"}, nil)
	all[0].Must("POST /threads/ticks/runs/crons", object{
		"assistant_id": "agent", "schedule": "*/2 * * * * *", "input": object{"messages": []object{{"type": "human", "content": "tick"}}},
	}, nil)
	all[0].Kill()

	all[1].Join(r, "success")
	_, db := d.open()
	servetest.Eventually(t, "the cron has fired three times", func() bool {
		return query[bool](t, db, `SELECT count(*) >= 3 FROM server_runs WHERE thread = 'ticks' AND status = 'success'`)
	})
	// A firing is accepted no earlier than it is due, so the runs cannot outnumber the periods.
	extra := query[bool](t, db, `SELECT count(*) > 2 + (max(created) - min(created)) / 2000000 FROM server_runs WHERE thread = 'ticks'`)
	if extra || d.ledger.count("later") != 1 {
		t.Errorf("the delayed run acted %d times; the cron fired too often: %v", d.ledger.count("later"), extra)
	}
}
