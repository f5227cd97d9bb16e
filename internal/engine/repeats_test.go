package engine_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/tool"
)

func TestRepeatingASuccessStopsTheRun(t *testing.T) {
	t.Parallel()
	long := tool.Func("dump", "Prints much.", func(context.Context, struct{}) (string, error) { return strings.Repeat("line\n", 30_000), nil })
	for name, cycle := range map[string][]script.Step{
		"read_file":               {calls(read("/ws/a"))},
		"dump":                    {calls(script.Call{Name: "dump"})},
		"edit_file and read_file": {calls(edit("/ws/a", "one", "two")), calls(read("/ws/a")), calls(edit("/ws/a", "two", "one"))},
	} {
		_, mounts := disk(t, map[string]string{"a": "one"})
		f := newFixture(t, paddock.Config{Mounts: mounts, Tools: []tool.Tool{long}, Model: script.New(slices.Repeat(cycle, 30)...)})
		for _, steps := range []int{8, 16} { // continuing tries again
			request := paddock.Request{}
			if steps == 8 {
				request.Prompt = "go"
			}
			_, err := f.start(request).Wait()
			wantError(t, err, "same call of "+name+" 8 times", "same result")
			if got := len(f.results()); !errors.Is(err, paddock.ErrLimit) || got != steps*len(cycle) {
				t.Errorf("%s: stopped after %d calls, with %v", name, got, err)
			}
		}
	}
}

func TestPollingGoesOnWhileTheResultChanges(t *testing.T) {
	t.Parallel()
	bump, count := counter()
	steps := slices.Repeat([]script.Step{calls(script.Call{Name: "bump"}), calls(script.Call{Name: "ls", Args: args{"path": "/"}})}, 30)
	newFixture(t, paddock.Config{Tools: []tool.Tool{bump}, Model: script.New(append(steps, done)...)}).prompt("go", paddock.Finished)
	if count.Load() != 30 {
		t.Errorf("it was polled %d times", count.Load())
	}
}

func TestWaitingForAJobGoesOn(t *testing.T) {
	testenv.SkipIfShort(t, "it runs commands in the sandbox")
	t.Parallel()
	_, mounts := disk(t, nil)
	poll := calls(script.Call{Name: "job", Args: args{"id": "job-1", "action": "output"}})
	f := newFixture(t, paddock.Config{Mounts: mounts, Sandbox: needSandbox(t), Limits: paddock.Limits{Repeats: 1}, Model: script.New(
		calls(script.Call{Name: "execute", Args: args{"command": "sleep 600", "background": true}}), poll, poll,
		calls(script.Call{Name: "job", Args: args{"id": "job-1", "action": "stop"}}), poll, poll, done)})
	agent := f.agent()
	defer agent.Close()
	run, err := agent.Start(t.Context(), paddock.Request{Thread: threadID, Prompt: "go"})
	check(t, err)
	_, err = run.Wait()
	wantError(t, err, "same call of job")
	f.wantResults("started", "is running", "is running", "stopped", "stopped", "stopped")
}
