package soak

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/test/internal/servetest"
)

type object = map[string]any

// A scenario is the life of one thread. Its name is the prompt.
type scenario struct {
	name  string
	steps []script.Step
	play  func(*client)
	// events is what the webhook must have heard once the thread is deleted.
	events string
	// lastingJob means that the thread holds one of the agent's jobs until it is deleted.
	lastingJob bool
}

func call(tool string, args object) script.Step {
	return script.Step{Calls: []script.Call{{Name: tool, Args: args}}}
}

func execute(command string) script.Step { return call("execute", object{"command": command}) }

func startJob(command string) script.Step {
	return call("execute", object{"command": command, "background": true})
}

var done = script.Step{Text: "all done"}

// Every scenario leaves the project as it found it, so that the mirrors have no reason to grow.
var scenarios = []scenario{{
	name: "edit and undo",
	steps: []script.Step{
		execute("mkdir -p build && date +%N | tee build/out $TMPDIR/note$$ >> src/0.txt && git status --short"),
		call("grep", object{"pattern": "line", "path": "/workspace/src"}),
		done,
	},
	play: func(c *client) {
		c.run("M src/0.txt")
		c.undo()
	},
}, {
	name: "commit and undo",
	// With fixed dates, every round makes the same objects.
	steps: []script.Step{execute("echo more >> src/1.txt && GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000' git commit -m More src/1.txt"), done},
	play: func(c *client) {
		c.answer(c.pause(), "approve", "1 file changed")
		c.undo()
	},
	events: "requested approved",
}, {
	name:   "reject a command's writes",
	steps:  []script.Step{execute("mkdir -p reports && date +%N > reports/a"), done},
	play:   func(c *client) { c.answer(c.pause(), "reject", "rejected") },
	events: "requested rejected",
}, {
	name:   "leave a request waiting",
	steps:  []script.Step{call("write_file", object{"file_path": "/workspace/reports/b", "content": "b"})},
	play:   func(c *client) { c.pause() },
	events: "requested deleted",
}, {
	name: "use a job and stop it",
	steps: []script.Step{
		startJob("cat"),
		call("job", object{"id": "job-1", "action": "input", "text": "hello"}),
		call("job", object{"id": "job-1", "action": "stop"}),
		done,
	},
	play: func(c *client) { c.run("job-1") },
}, {
	name:       "leave a job running",
	steps:      []script.Step{startJob("sleep 86400 & sleep 86400"), done},
	play:       func(c *client) { c.run("job-1") },
	lastingJob: true,
}, {
	name:  "leave a job's end unread",
	steps: []script.Step{startJob("sleep 0.2; echo passed"), done},
	play:  func(c *client) { c.run("job-1") },
}, {
	name:  "cancel a command",
	steps: []script.Step{execute("echo waiting; sleep 86400")},
	play:  func(c *client) { c.cancelAfter("paddock.output") },
}, {
	name:  "cancel a reply",
	steps: []script.Step{call("ls", object{"path": "/workspace"}), {Delay: 24 * time.Hour, Text: "too late"}},
	play:  func(c *client) { c.cancelAfter("/workspace/src") },
}}

// A client is one user's requests about one thread. After an error it sends no more.
type client struct {
	*scenario
	ctx    context.Context
	server *servetest.Server
	thread string
	err    error
}

func (c *client) failf(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

// send replaces THREAD in a route with the thread's id.
func (c *client) send(route string, body, into any) {
	if c.err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, servetest.Timeout)
	defer cancel()
	if err := c.server.Try(ctx, strings.Replace(route, "THREAD", c.thread, 1), body, into); err != nil {
		c.failf("%s: %w", route, err)
	}
}

// disconnectAfter reads a stream as far as a line that contains text.
func (c *client) disconnectAfter(route string, body any, text string) {
	if c.err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, servetest.Timeout)
	defer cancel()
	stream, err := c.server.Request(ctx, strings.Replace(route, "THREAD", c.thread, 1), body)
	if err != nil {
		c.failf("%s: %w", route, err)
		return
	}
	defer stream.Close()
	for lines := bufio.NewScanner(stream); lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	c.failf("%s ended without %q", route, text)
}

func (c *client) prompt() object {
	request := servetest.Prompt(c.name)
	request["stream_mode"], request["on_disconnect"] = []string{"values", "messages-tuple", "custom"}, "continue"
	return request
}

// stream runs a request until the thread finishes or pauses.
func (c *client) stream(request object) (state servetest.State) {
	c.send("POST /threads/THREAD/runs/stream", request, nil)
	c.send("GET /threads/THREAD/state", nil, &state)
	return state
}

func (c *client) finish(request object, result string) {
	if state := c.stream(request); !state.LastMessageHas(done.Text) || !strings.Contains(state.Results(), result) {
		c.failf("the thread did not finish with %q; its results are\n%s", result, state.Results())
	}
}

func (c *client) run(result string) { c.finish(c.prompt(), result) }

func (c *client) answer(interrupt, decision, result string) {
	c.finish(servetest.Resume(interrupt, decision), result)
}

func (c *client) pause() (interrupt string) {
	state := c.stream(c.prompt())
	if len(state.Interrupts) == 0 {
		c.failf("the thread did not pause; its results are\n%s", state.Results())
		return ""
	}
	return state.Interrupts[0].ID
}

func (c *client) undo() { c.send("POST /paddock/undo?thread=THREAD&turn=1", nil, nil) }

// cancelAfter leaves a run's stream once it has shown text, rejoins and leaves in
// each of the other ways, and cancels the run.
func (c *client) cancelAfter(text string) {
	c.disconnectAfter("POST /threads/THREAD/runs/stream", c.prompt(), text)
	var runs []servetest.Run
	if c.send("GET /threads/THREAD/runs", nil, &runs); len(runs) != 1 {
		c.failf("the runs are %v", runs)
		return
	}
	run := runs[0]
	c.disconnectAfter("GET "+run.Path()+"/stream", nil, text)
	c.disconnectAfter("GET /threads/THREAD/stream", nil, "data:")
	c.disconnectAfter("GET /paddock/events?thread=THREAD", nil, "data:")
	c.send("POST "+run.Path()+"/cancel?wait=true", nil, nil)
	if c.send("GET "+run.Path(), nil, &run); run.Status != "interrupted" {
		c.failf("the cancelled run is %+v", run)
	}
}
