package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm/script"
)

// repeated returns n items, separated by commas. A # in item stands for its number.
func repeated(item string, n int) string {
	before, after, numbered := strings.Cut(item, "#")
	if !numbered {
		return strings.Repeat(item+",", n-1) + item
	}
	var items []byte
	for i := range n {
		items = fmt.Appendf(items, "%s%x%s,", before, i, after)
	}
	return string(items[:len(items)-1])
}

// serve calls the handler directly, so that no client's memory is measured with the server's.
func (r *testServer) serve(w http.ResponseWriter, route, body string) {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequestWithContext(r.t.Context(), method, r.url+path, strings.NewReader(body))
	request.RemoteAddr = "127.0.0.1:1"
	r.server.ServeHTTP(w, request)
}

func TestRefusedBodiesTakeLittleMemory(t *testing.T) {
	testenv.SkipIfShort(t, "sends many large bodies")
	r := newTestServer(t, onSQLite(t))
	r.wait("t", promptRequest("hello"))
	const run = `{"assistant_id":"nobody",`
	huge := run + `"input":{"messages":[` + repeated("1", 7_000_000) + "]}}"
	if peak := testenv.PeakHeap(func() { r.serve(httptest.NewRecorder(), "POST /runs/wait", huge) }); peak > 100e6 {
		t.Errorf("14 MB of numbers in place of messages took %d MB", peak>>20)
	}
	nested := strings.Repeat(`{"":`, 1000) + "1" + strings.Repeat("}", 1000)
	for _, c := range []struct {
		route, body, item string
		fits              int // about the most items that are still decoded
	}{
		{"POST /runs/wait", run + `"input":{"messages":[@]}}`, `"a"`, 200_000},
		{"POST /runs/wait", run + `"input":{"messages":[{"type":"ai","tool_calls":[@]}]}}`, "1", 200_000},
		{"POST /runs/wait", run + `"input":{"todos":[@]}}`, "1", 1_040_000},
		{"POST /runs/wait", run + `"input":{"files":{@}}}`, `"#":""`, 200_000},
		{"POST /runs/wait", run + `"metadata":{"a":[@]}}`, nested, 230},
		{"POST /runs/wait", run + `"command":{"resume":{"decisions":[@]}}}`, "1", 200_000},
		{"POST /threads/t/commands", `{"method":"run.start","params":` + run + `"config":{"a":[@]}}}`, `{"a":1}`, 185_000},
		{"POST /threads", `{"if_exists":"no","metadata":{@}}`, `"#":1`, 200_000},
		{"POST /threads", `{"if_exists":"no","supersteps":[{"updates":[@]}]}`, "1", 200_000},
		{"POST /store/items/search", `{"limit":-1,"filter":{"a":[@]}}`, "[]", 1_040_000},
	} {
		for _, n := range []int{c.fits, c.fits * 11 / 10} {
			body := strings.Replace(c.body, "@", repeated(c.item, n), 1)
			w := httptest.NewRecorder()
			peak := testenv.PeakHeap(func() { r.serve(w, c.route, body) })
			answer := w.Body.String()
			t.Logf("%s of %d × %.10s: %d MB", c.body, n, c.item, peak>>20)
			if refused := w.Code >= 400 || strings.Contains(answer, `"error"`); !refused || peak > 200e6 || strings.Contains(answer, "too many") == (n == c.fits) {
				t.Errorf("%s %s of %d × %.10s took %d MB, and gave %d %.200s", c.route, c.body, n, c.item, peak>>20, w.Code, answer)
			}
		}
	}
}

func TestEveryRouteRefusesTooManyValues(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	r.wait("t", promptRequest("hello"))
	body := `{"messages":[` + repeated("1", 250_000) + "]}"
	ids := strings.NewReplacer("{thread}", "t", "{assistant}", r.ok("POST /assistants", obj{"graph_id": "desk"}).str("assistant_id"))
	for _, route := range slices.Sorted(maps.Keys(r.server.routes())) {
		takesNoBody := strings.HasPrefix(route, "GET") || strings.HasPrefix(route, "DELETE") || strings.HasSuffix(route, "/copy") || strings.HasSuffix(route, "{run}/cancel")
		if !takesNoBody {
			_, _, answer := r.try(ids.Replace(route), body)
			r.contains(route, answer.String(), "too many list elements")
		}
	}
}

func TestLargeInputsAreAccepted(t *testing.T) {
	testenv.SkipIfShort(t, "sends bodies of several megabytes")
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	message := `{"type":"ai","id":"m#","name":null,"content":"Done.","additional_kwargs":{},"response_metadata":{},"tool_calls":[],"invalid_tool_calls":[],"usage_metadata":null}`
	for _, input := range []string{
		`{"messages":[` + repeated(message, 20_000) + `]}`,
		`{"files":{"/data.csv":{"content":[` + repeated(`"#,a short line"`, 500_000) + `]}}}`,
	} {
		r.ok("POST /runs", `{"assistant_id":"desk","after_seconds":3600,"input":`+input+"}")
	}
	r.expect(http.StatusNoContent, "PUT /store/items", `{"namespace":["n"],"key":"k","value":{"vectors":[`+repeated("0.1234567", 1_000_000)+"]}}")
}

// A stalledClient stops reading in the middle of its first state.
type stalledClient struct {
	http.ResponseWriter
	ctx     context.Context
	read    int
	stalled func()
}

func (c *stalledClient) Flush() {}

func (c *stalledClient) Write(data []byte) (int, error) {
	if c.read += len(data); c.read < 100_000 {
		return len(data), nil
	}
	c.stalled()
	<-c.ctx.Done()
	return 0, c.ctx.Err()
}

func TestStreamsOfALongThread(t *testing.T) {
	testenv.SkipIfShort(t, "streams a thread of 4,000 messages")
	const steps, clients = 20, 20
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) {
		var play []script.Step
		for i := range steps {
			play = append(play, writeStep(fmt.Sprintf("/notes/%d.md", i), "a line of notes"))
		}
		agent.Model = script.Choose(script.Script{When: "go", Steps: append(play, script.Step{Text: "Done."})}, script.Script{Steps: []script.Step{{Text: "A summary."}}})
	})
	text := strings.Repeat("word ", 20)
	r.ok("POST /threads", obj{"thread_id": "t"})
	r.ok("POST /threads/t/state", `{"values":{"files":{"/a.md":"a"},"messages":[`+repeated(`["human","#`+text+`"],["ai","`+text+`"]`, 2000)+"]}}")

	var states int
	var last doc
	var run string
	for f := range r.listen("POST /threads/t/runs/stream", promptRequest("go")) {
		switch f.event {
		case "metadata":
			run = f.data.str("run_id")
		case "values":
			states, last = states+1, f.data
		}
	}
	t.Logf("%d states", states)
	if files, _ := last.at("files").value.(obj); states < steps || states >= 25 || len(files) <= steps {
		t.Errorf("%d steps sent %d states, the last with %d files", steps, states, len(files))
	}
	if last.str("messages") != r.values("t").str("messages") {
		t.Error("the last state of the stream is not the thread's")
	}

	before := testenv.LiveHeap()
	var stalled, ended sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	defer ended.Wait()
	defer cancel()
	for range clients {
		stalled.Add(1)
		client := &stalledClient{ResponseWriter: httptest.NewRecorder(), ctx: ctx, stalled: sync.OnceFunc(stalled.Done)}
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, r.url+"/threads/t/runs/"+run+"/stream", nil)
		request.Header.Set("Last-Event-ID", "-1")
		request.RemoteAddr = "127.0.0.1:1"
		ended.Go(func() {
			defer client.stalled()
			if r.server.ServeHTTP(client, request); ctx.Err() == nil {
				t.Errorf("a stream ended after %d bytes", client.read)
			}
		})
	}
	stalled.Wait()
	each := (testenv.LiveHeap() - before) / clients
	t.Logf("each stalled client holds %d kB", each>>10)
	if each > 500_000 {
		t.Errorf("each stalled client holds %d kB", each>>10)
	}
}
