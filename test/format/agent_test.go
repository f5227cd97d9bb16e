package format

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/tool"
	"github.com/paddock/paddock/workspace"
)

func dbOf(s *store.Store) *sqlstore.DB { return sqlstore.From(handle.DB(s)) }

func call(name string, args object) script.Step {
	return script.Step{Calls: []script.Call{{Name: name, Args: args}}}
}

func write(path, content string) script.Step {
	return call("write_file", object{"file_path": path, "content": content})
}

// newAgent returns the agent that made the fixtures. Its tool export calls effect.
func newAgent(t *testing.T, s *store.Store, effect func(), webhooks ...paddock.Webhook) *paddock.Agent {
	export := tool.Func("export", "Writes a file.", func(ctx context.Context, in struct {
		Path string `json:"path"`
	}) (string, error) {
		effect()
		return "exported", workspace.From(ctx).WriteFile(ctx, in.Path, []byte("exported bytes \x00\xff"))
	})
	dump := tool.Func("dump", "Says much.", func(context.Context, struct{}) (string, error) {
		return strings.Repeat("more than a model should read\n", 4000), nil
	}, tool.ReadOnly())
	done := script.Step{Text: "Done, naïvely."}
	return must(paddock.New(paddock.Config{
		Store: s, Webhooks: webhooks, Tools: []tool.Tool{export, dump}, Memory: []string{"/shared/AGENTS.md"},
		Mounts: []backend.Mount{{Path: "/shared", Backend: backend.Store(s, "team")}, {Path: "/broken", Backend: unwritable{}}},
		Permissions: []policy.Rule{
			{Ops: policy.Write, Paths: []string{"/**/reports/**"}, Mode: policy.Interrupt},
			{Ops: policy.Write, Paths: []string{"/deploy/**"}, Mode: policy.Interrupt, Approvers: &policy.Approvers{Users: []string{"grace", "lin"}, Count: 2}},
		},
		Model: script.Choose(
			script.Script{When: "tour", Steps: []script.Step{
				call("write_todos", object{"todos": []object{{"content": "See everything", "status": "in_progress"}}}),
				call("task", object{"subagent_type": "general-purpose", "description": "Draft something."}),
				call("dump", nil), write("/broken/file", "lost"), call("export", object{"path": "/shared/data.bin"}),
				write("/shared/reports/first.md", "approved"), done,
			}},
			script.Script{When: "draft", Steps: []script.Step{write("/draft.md", "a draft"), done}},
			script.Script{When: "scribble", Steps: []script.Step{write("/scribble.md", "taken back"), done}},
			script.Script{When: "deploy", Steps: []script.Step{write("/deploy/app.yaml", "replicas: 3"), done}},
			script.Script{When: "hold", Steps: []script.Step{call("export", object{"path": "/shared/reports/held.bin"}), done}},
			script.Script{When: "export", Steps: []script.Step{call("export", object{"path": "/once.bin"}), done}},
			script.Script{Steps: []script.Step{done}},
		),
	}))(t)
}

// unwritable is an empty backend whose writes fail.
type unwritable struct{}

func (unwritable) Open(ctx context.Context, session backend.Session) (backend.FS, error) {
	files, err := backend.State().Open(ctx, session)
	return failingFS{files}, err
}

type failingFS struct{ backend.FS }

func (failingFS) Write(context.Context, string, fs.FileMode, io.Reader) error {
	return errors.New("the device is gone")
}

func finish(t *testing.T, want paddock.RunStatus) func(*paddock.Run, error) paddock.Result {
	return func(run *paddock.Run, err error) paddock.Result {
		t.Helper()
		check(t, err)
		result, err := run.Wait()
		if result.Status != want {
			t.Fatalf("the run ended as %s (%v), want %s", result.Status, err, want)
		}
		return result
	}
}

func newServer(t *testing.T, agent *paddock.Agent) *server.Server {
	s := must(server.New(server.Config{Agents: []*paddock.Agent{agent}, Logger: slog.New(slog.DiscardHandler)}))(t)
	t.Cleanup(func() { check(t, s.Shutdown(context.Background())) })
	return s
}

// request makes a request such as "POST /threads", and returns the decoded JSON response.
func request(t *testing.T, s *server.Server, route, body string) (answer any) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	r, w := httptest.NewRequestWithContext(t.Context(), method, "http://localhost"+path, strings.NewReader(body)), httptest.NewRecorder()
	r.RemoteAddr = "127.0.0.1:1"
	if s.ServeHTTP(w, r); w.Code >= http.StatusMultipleChoices {
		t.Fatalf("%s: %d %s", route, w.Code, w.Body)
	} else if w.Body.Len() > 0 {
		check(t, json.Unmarshal(w.Body.Bytes(), &answer))
	}
	return answer
}
