package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/tool"
)

const (
	secretValue = "Zq81mVx0Lr72Tn4bHd73kPw91Xc5Rb20"
	secretMask  = "[masked secret: TOKEN]"
	secretCopy  = "host=localhost\ntoken=" + secretValue + "\nport=1\n"
)

var envIsDenied = []policy.Rule{rule(policy.Read|policy.Write, policy.Deny, "/**/.env")}

func newMaskFixture(t *testing.T, steps ...script.Step) (*fixture, string) {
	dir, mounts := disk(t, map[string]string{".env": "HOST=localhost\nTOKEN=" + secretValue + "\n", "copy": secretCopy})
	return newFixture(t, paddock.Config{Mounts: mounts, Permissions: envIsDenied, Model: script.New(append(steps, done)...)}), dir
}

// runWithoutLeak runs a prompt, and fails if the events, the thread or the audit log
// hold either end of the value. It returns the streamed text.
func (f *fixture) runWithoutLeak(prompt string) (streamed string) {
	f.Helper()
	var all []any
	run := f.start(paddock.Request{Prompt: prompt})
	for event, err := range run.Events(f.Context()) {
		check(f, err)
		if all = append(all, event); event.Delta != nil {
			streamed += event.Delta.Text
		}
	}
	data, err := json.Marshal(append(all, f.thread(), f.audit(), streamed))
	check(f, err)
	for _, part := range []string{secretValue[:6], secretValue[len(secretValue)-6:]} {
		if at := strings.Index(string(data), part); at >= 0 {
			f.Fatalf("a part of the value is in %s", data[max(0, at-200):min(len(data), at+100)])
		}
	}
	return streamed
}

func TestValuesAreMaskedFromEverySource(t *testing.T) {
	f, dir := newMaskFixture(t,
		calls(read("/ws/copy")), calls(read("/ws/long")), calls(edit("/ws/long", "start  x", "y")),
		calls(script.Call{Name: "grep", Args: args{"pattern": "start", "path": "/ws/long", "output_mode": "content"}}),
		calls(script.Call{Name: "leak"}), calls(write("/ws/new", secretValue)), script.Step{Text: "It is " + secretValue + " Z"},
	)
	// The value lies across the cuts of grep and of read_file.
	put(t, dir+"/long", "start "+strings.Repeat("x", 380)+secretValue+strings.Repeat("x", 4570)+secretValue)
	put(t, dir+"/AGENTS.md", "Use "+secretValue)
	f.cfg.Memory, f.cfg.SystemPrompt = []string{"/ws/AGENTS.md"}, secretValue
	f.cfg.Tools = []tool.Tool{tool.Func("leak", "Logs in with "+secretValue, func(context.Context, struct{}) (string, error) { return "", errors.New("bad " + secretValue) })}
	f.cfg.Middleware = []paddock.Middleware{{Model: func(next paddock.ModelFunc) paddock.ModelFunc {
		return func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
			if data, _ := json.Marshal(req); strings.Contains(string(data), secretValue) {
				t.Errorf("the model was sent %s", data)
			}
			return next(ctx, req, emit)
		}
	}}}
	if streamed := f.runWithoutLeak("my token is " + secretValue); streamed != "It is "+secretMask+" Z" {
		t.Errorf("streamed %q", streamed)
	}
	f.wantResults("host=localhost\n2  token="+secretMask, secretMask, "!white space", "[masked", "!bad "+secretMask, "!held a secret value")
	f.wantFile("/ws/new", absent)
}

func TestCommandsAndJobsAreMasked(t *testing.T) {
	job := func(action string, more ...string) script.Step {
		in := args{"id": "job-1", "action": action}
		if more != nil {
			in["text"] = more[0]
		}
		return calls(script.Call{Name: "job", Args: in})
	}
	f, _ := newMaskFixture(t,
		calls(execute("cat copy; base64 copy; grep --color=always r72 copy")),
		calls(execute("for i in $(seq 100); do cut -s -d= -f2 copy; done")),
		calls(execute("sed 's/token=.*/token="+secretMask+"/' copy > new; mv new copy")), calls(execute("sed -i s/port=1/port=2/ copy")),
		calls(script.Call{Name: "execute", Args: args{"command": "head -c 35 copy; read x; tail -c +36 copy", "background": true}}),
		job("output"), job("input", "\n"), job("stop"),
	)
	f.cfg.Sandbox = needSandbox(t)
	f.cfg.Sandbox.MaxOutput = 1030
	f.runWithoutLeak("go")
	f.wantResults("TOKEN, in base64]", "truncated", "would replace a secret with its mask", "succeeded", "started", "", "", "")
	f.wantFile("/ws/copy", "host=localhost\ntoken="+secretMask+"\nport=2\n")
}

func TestWritesKeepTheValue(t *testing.T) {
	shown := strings.ReplaceAll(secretCopy, secretValue, secretMask)
	f, dir := newMaskFixture(t,
		calls(read("/ws/copy")), calls(write("/ws/copy", shown+"a\n")), calls(edit("/ws/copy", "port=1", "port=2")),
		calls(edit("/ws/copy", secretMask+"\nport=2", secretMask+"\nport=3")),
		calls(edit("/ws/copy", "masked", "x")), calls(edit("/ws/copy", secretMask, "[masked secret]")),
		calls(script.Call{Name: "edit_file", Args: args{"file_path": "/ws/copy", "old_string": "3", "new_string": "4", "replace_all": true}}),
	)
	f.runWithoutLeak("go")
	f.wantResults(secretMask, "Wrote", "Made 1", "Made 1", "!a part of a masked secret", "!would replace a secret with its mask", "!a part of a masked secret")

	shown = f.file("/ws/copy")
	_, err := f.agent().Update(t.Context(), paddock.Update{
		Thread: threadID, Files: map[string][]byte{"/ws/copy": []byte(shown + "b\n")}, Expect: map[string]string{"/ws/copy": thread.Hash(shown)},
	})
	check(t, err)
	if data, _ := os.ReadFile(dir + "/copy"); string(data) != "host=localhost\ntoken="+secretValue+"\nport=3\na\nb\n" {
		t.Errorf("the file holds %q", data)
	}
	files, err := f.agent().Workspace(t.Context(), threadID, "")
	check(t, err)
	defer files.Close()
	for change, err := range files.Changes(t.Context(), "") {
		check(t, err)
		if diff, err := files.Diff(t.Context(), change); err != nil || !strings.Contains(diff, " token="+secretMask+"\n") {
			t.Errorf("the diff is %q, with error %v", diff, err)
		}
	}
}

func TestWritingAMaskAsTextIsPointedOut(t *testing.T) {
	f, _ := newMaskFixture(t,
		calls(write("/ws/new", "a="+secretMask+"\n")), calls(edit("/ws/new", "a=", "b=")), calls(edit("/ws/new", "b=", secretMask)),
		calls(write("/ws/guide", "[masked secret: OTHER]")), calls(read("/ws/copy")), calls(write("/ws/copy", secretMask)),
	)
	f.runWithoutLeak("go")
	var told []bool
	for _, message := range f.thread().Messages {
		if message.ToolName != "" {
			told = append(told, strings.Contains(message.Text(), "Use mv or cp"))
		}
	}
	if want := []bool{true, false, true, false, false, false}; !slices.Equal(told, want) {
		t.Errorf("the results have the note: %v, want %v", told, want)
	}
}

func TestOnlyCallsThatCanReachOthersFilesLookForValues(t *testing.T) {
	for want, step := range map[string]script.Step{
		"token=" + secretMask: calls(read("/ws/copy")),
		secretMask:            calls(script.Call{Name: "grep", Args: args{"pattern": "token", "path": "/", "output_mode": "content"}}),
		"Wrote":               calls(write("/notes", "a")),
	} {
		f, dir := newMaskFixture(t, step)
		put(t, dir+"/.env", "HOST=localhost\n")
		f.cfg.Middleware = []paddock.Middleware{{Model: func(next paddock.ModelFunc) paddock.ModelFunc {
			return func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
				put(t, dir+"/.env", "TOKEN="+secretValue+"\n") // as the user, after the run has begun
				reply, err := next(ctx, req, emit)
				if err == nil && len(reply.Calls) == 0 {
					reply.Parts = []llm.Part{llm.Text(secretValue)}
				}
				return reply, err
			}
		}}}
		f.prompt("go", paddock.Finished)
		f.wantResults(want)
		messages := f.thread().Messages
		if looked := messages[len(messages)-1].Text() == secretMask; looked == (want == "Wrote") {
			t.Errorf("the call that gave %q looked for values: %v", want, looked)
		}
	}
}

func TestAFileThatMayOnlyBeWrittenKeepsItsValue(t *testing.T) {
	f, dir := newMaskFixture(t, calls(write("/ws/.env", "TOKEN="+secretMask+"\n")))
	f.cfg.Permissions = []policy.Rule{rule(policy.Read, policy.Deny, "/**/.env")}
	f.runWithoutLeak("go")
	f.wantResults("!would replace a secret with its mask")
	if data, _ := os.ReadFile(dir + "/.env"); !strings.Contains(string(data), secretValue) {
		t.Errorf("the file holds %q", data)
	}
}

func TestTheProxysHeadersAreMasked(t *testing.T) {
	f, _ := newMaskFixture(t, script.Step{Text: "onlyletters, text/plain"})
	f.cfg.Sandbox = needSandbox(t)
	f.cfg.Sandbox.Routes = []sandbox.Route{{Host: "localhost:1", Headers: map[string]string{"X-Api-Key": "onlyletters", "Accept": "text/plain"}}}
	if streamed := f.runWithoutLeak("go"); streamed != "[masked secret: X-Api-Key], text/plain" {
		t.Errorf("streamed %q", streamed)
	}
}

func TestValuesAddedDuringARunAreMasked(t *testing.T) {
	for _, mark := range []textfile.BOM{textfile.NoBOM, textfile.UTF8, textfile.UTF16LE, textfile.UTF16BE} {
		for _, name := range []string{".env", "new/.env"} {
			f, dir := newMaskFixture(t, calls(script.Call{Name: "save"}), calls(read("/ws/copy")))
			put(t, dir+"/.env", "HOST=localhost\n")
			f.cfg.Tools = []tool.Tool{tool.Func("save", "Acts as the user.", func(context.Context, struct{}) (string, error) {
				data, err := mark.Encode([]byte("export TOKEN=\"" + secretValue + "\" # new\r\n"))
				put(t, filepath.Join(dir, name), string(data))
				return "saved", err
			})}
			f.runWithoutLeak("go")
			f.wantResults("saved", secretMask)
		}
	}
}

func TestASubagentsRulesAndTheSwitch(t *testing.T) {
	f, _ := newMaskFixture(t)
	f.cfg.Model = script.New(calls(task("helper", "look")), calls(read("/ws/copy")), done)
	var seen string
	f.cfg.Permissions, f.cfg.Subagents = nil, []paddock.Subagent{{Name: "helper", Description: "Helps.", Permissions: envIsDenied, Model: script.New(calls(read("/ws/copy")), done)}}
	f.cfg.Middleware = []paddock.Middleware{{Tool: func(next paddock.ToolFunc) paddock.ToolFunc {
		return func(ctx context.Context, call llm.ToolCall) ([]llm.Part, error) {
			parts, err := next(ctx, call)
			seen += fmt.Sprint(strings.Contains(fmt.Sprint(parts), secretValue), " ")
			return parts, err
		}
	}}}
	if f.prompt("go", paddock.Finished); seen != "false false true " {
		t.Errorf("the subagent's read, the task and the parent's read held the value: %s", seen)
	}

	f, _ = newMaskFixture(t, calls(read("/ws/copy")))
	f.cfg.DisableMasking = true
	f.prompt("go", paddock.Finished)
	f.wantResults(secretValue)
}

func TestDeniedFilesPastTheLimitsAreReported(t *testing.T) {
	f, dir := newMaskFixture(t, calls(read("/ws/copy")))
	f.cfg.Permissions = append([]policy.Rule{rule(policy.Read, policy.Deny, "/ws/*.txt")}, envIsDenied...)
	for i := range 1001 {
		put(t, fmt.Sprintf("%s/-%d.txt", dir, i), "")
	}
	var warnings string
	for event, err := range f.start(paddock.Request{Prompt: "go"}).Events(t.Context()) {
		if check(t, err); event.Type == paddock.EventWarning {
			warnings += event.Text
		}
	}
	if f.wantResults(secretMask); !strings.Contains(warnings, "Secrets in 2 of the denied files") {
		t.Errorf("the warnings are %q", warnings)
	}
}
