package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/tools/call"
)

// maxHookOutput is how much is kept of each of a hook's streams.
const maxHookOutput = 4 << 20

// A Hook is a command from the configuration, so the lists of commands do not judge it.
type Hook struct {
	Line    string
	Timeout time.Duration // zero for the sandbox's
	// Input returns the standard input. locate gives the path by which the command
	// reaches a workspace path.
	Input func(locate func(string) string) []byte
}

// A HookOutput is what a hook printed, with secrets masked, and how it ended.
type HookOutput struct {
	Stdout, Stderr string
	Code           int
}

// Workdir returns the workspace path at which commands start.
func (e *Execute) Workdir() string { return e.cfg.Workdir }

// RunHook runs a hook, and stages its writes in the context's view. The sandbox must be confined.
func (e *Execute) RunHook(ctx context.Context, hook Hook) (HookOutput, error) {
	stdout, stderr := &output{limit: maxHookOutput}, &output{limit: maxHookOutput}
	c := &command{
		line: hook.Line, timeout: cmp.Or(hook.Timeout, e.cfg.Timeout), hook: &hook, streams: &Streams{Out: stdout, Err: stderr},
		call: quietCall{call.From(ctx)}, output: &output{limit: hintSample, masker: gate.ViewFrom(ctx).LatestMasker()},
	}
	err := e.runner.run(ctx, c)
	if c.started {
		c.call.Exited(c.code)
	}
	return HookOutput{stdout.String(), stderr.String(), c.code}, err
}

// projectEnvironment gives a hook its working folder. Claude Code's hooks read the second variable.
func projectEnvironment(dir string) []string {
	return []string{"PADDOCK_PROJECT_DIR=" + dir, "CLAUDE_PROJECT_DIR=" + dir}
}

// A quietCall streams no output, since observers know nothing of a hook's call.
type quietCall struct{ call.Call }

func (quietCall) Output(string) {}

// Canonical returns a call's arguments with the command that would run under the key
// "command". The decoder ignores letter case, so another key could hold it.
func (e *Execute) Canonical(raw json.RawMessage) json.RawMessage {
	var fields map[string]any
	c, err := e.parse(raw)
	if err != nil || json.Unmarshal(raw, &fields) != nil {
		return raw
	}
	fields["command"] = c.line
	canonical, _ := json.Marshal(fields) // they were decoded from JSON
	return canonical
}

// Canonical returns a call's arguments as the tool understands them. Input is also under
// the key "command", where a hook that checks commands looks for it.
func (*JobTool) Canonical(raw json.RawMessage) json.RawMessage {
	in, err := parseJobArgs(raw)
	if err != nil {
		return raw
	}
	fields := map[string]string{"id": in.ID, "action": in.Action}
	if in.Text != "" {
		fields["text"], fields["command"] = in.Text, strings.TrimSuffix(in.Text, "\n")
	}
	canonical, _ := json.Marshal(fields) // strings always encode
	return canonical
}
