package shell

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
)

const (
	// maxInput fits in an empty pipe.
	maxInput = 60_000
	// replyWait is how long a call waits for a job to print something or to take its input.
	replyWait = 2 * time.Second
)

//go:embed job.md
var jobDescription string

const jobSchema = `{"type":"object","properties":{` +
	`"id":{"type":"string","description":"The job's id, such as job-1."},` +
	`"action":{"type":"string","enum":["output","input","stop"]},` +
	`"text":{"type":"string","description":"What to send, for input."}` +
	`},"required":["id","action"],"additionalProperties":false}`

// A JobCall is a [call.Call] whose run supports jobs.
type JobCall interface {
	// NewJob stores an id that the thread has never used, and returns it with the job's owner.
	NewJob(ctx context.Context) (id string, owner JobOwner, err error)
	// HadJob reports whether the thread has ever used an id.
	HadJob(id string) bool
	// SharesWrites says that some of the call's writes may be those of these jobs.
	SharesWrites(ids []string)
}

// A JobOwner is the agent's side of a job. Unlike a call, it lasts as long as the job.
type JobOwner interface {
	// Changed is called when the job starts, and when it ends.
	Changed(Job)
	// Connecting is like that of [call.Call], for a connection between calls.
	Connecting(ctx context.Context, attempt call.Connection, verdict policy.Verdict) error
}

// startJob runs a command in the background.
func (e *Execute) startJob(ctx context.Context, c *command) ([]llm.Part, error) {
	run, ok := c.call.(JobCall)
	view := gate.ViewFrom(ctx)
	if !ok || view == nil {
		return nil, errors.New("jobs start only within an agent's run")
	}
	j := &job{line: c.line, thread: view.Thread(), key: view.CacheKey(), output: c.output, done: make(chan struct{})}
	j.planned.Store(view.InPlanMode())
	err := e.background.table().checkRoom(j.thread)
	if err == nil {
		j.id, j.owner, err = run.NewJob(ctx)
	}
	if err == nil {
		err = e.background.startJob(ctx, c, j)
	}
	if err != nil {
		return nil, err
	}
	return c.result(j.id+" started in the background", "Use the job tool to read its output or to stop it."), nil
}

// JobTool is the job tool.
type JobTool struct{ execute *Execute }

// JobTool returns the tool that works with e's jobs, or nil if e cannot run any.
func (e *Execute) JobTool() *JobTool {
	if e.background == nil {
		return nil
	}
	return &JobTool{e}
}

// Spec implements [tool.Tool].
func (*JobTool) Spec() tool.Spec {
	return tool.Spec{Name: tools.Job, Description: strings.TrimSpace(jobDescription), Schema: json.RawMessage(jobSchema)}
}

type jobArgs struct{ ID, Action, Text string }

func parseJobArgs(args json.RawMessage) (in jobArgs, err error) {
	switch err := json.Unmarshal(args, &in); {
	case err != nil:
		return in, fmt.Errorf("id, action and text must be strings: %w", err)
	case in.ID == "":
		return in, errors.New(`the argument "id" is missing or empty`)
	case in.Action != "output" && in.Action != "input" && in.Action != "stop":
		return in, errors.New(`the argument "action" must be output, input or stop`)
	case in.Action != "input" && in.Text != "":
		return in, errors.New(`the argument "text" goes only with the action input`)
	case in.Action == "input" && in.Text == "":
		return in, errors.New(`the argument "text" is missing or empty: for an empty line, send "\n"`)
	case len(in.Text) > maxInput:
		return in, fmt.Errorf("the text is longer than %d bytes: send it in parts, or write it to a file", maxInput)
	case strings.Contains(in.Text, "\x00"):
		return in, errors.New("the text cannot hold a NUL character")
	}
	if in.Action == "input" && !strings.HasSuffix(in.Text, "\n") {
		in.Text += "\n"
	}
	return in, nil
}

// SendsInput reports whether a call sends text to a job, which may run it as a command.
func (*JobTool) SendsInput(args json.RawMessage) bool {
	in, err := parseJobArgs(args)
	return err == nil && in.Action == "input"
}

// JudgeArgs denies input that holds a denied command. It allows nothing, since
// the program that reads the input may not be a shell.
func (t *JobTool) JudgeArgs(args json.RawMessage) (policy.Verdict, bool) {
	in, _ := parseJobArgs(args)
	if verdict, _ := t.execute.commands.judge(in.Text); verdict.Mode == policy.Deny {
		return verdict, true
	}
	return policy.Verdict{}, false
}

// Call implements [tool.Tool].
func (t *JobTool) Call(ctx context.Context, args json.RawMessage) ([]llm.Part, error) {
	in, err := parseJobArgs(args)
	if err != nil {
		return nil, err
	}
	j, err := t.find(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	if in.Action == "input" && gate.ViewFrom(ctx).InPlanMode() {
		j.planned.Store(true)
	}
	c := &command{call: call.From(ctx), job: j}
	var outcome Job
	err = t.execute.background.visit(ctx, c, func() error {
		if in.Action == "stop" {
			j.stop(errStoppedByModel)
		} else if err := t.send(j, in.Text); err != nil {
			return err
		}
		j.awaitReply(ctx)
		// A job that ends after this may write behind the walk, so it stays unread.
		outcome = j.describe()
		return nil
	})
	if outcome.ID == "" {
		return nil, err
	}

	status := j.id + " is running"
	switch outcome.State {
	case JobStopped:
		status = fmt.Sprintf("%s was stopped: %v", j.id, j.err)
	case JobExited:
		status = fmt.Sprintf("%s ended with exit code %d", j.id, j.code)
		c.call.Exited(j.code)
	}
	if j.expired.Load() && !j.planned.Load() && !errors.Is(j.err, errPlanEnded) {
		c.notes = append(c.notes, "It was left unread for too long, so its last writes were dropped")
	}
	j.read.Store(outcome.State != JobRunning)
	output := j.output.take(outcome.State == JobRunning)
	if output == "" {
		output = "<no new output>"
	}
	return c.result(status, output), err
}

// find returns a job that the caller may use.
func (t *JobTool) find(ctx context.Context, id string) (*job, error) {
	run, ok := call.From(ctx).(JobCall)
	view := gate.ViewFrom(ctx)
	if !ok || view == nil {
		return nil, errors.New("jobs exist only within an agent's run")
	}
	jobs := t.execute.background.table()
	switch j := jobs.find(view.Thread(), id); {
	case j == nil && run.HadJob(id):
		return nil, fmt.Errorf("%s is no longer running: jobs end when Paddock restarts, and their last output and writes are lost. Start it again if you need it", id)
	case j == nil:
		return nil, fmt.Errorf("there is no job %.40q: this thread's jobs are %q", id, idsOf(jobs.unread(view.Thread())))
	case j.key != view.CacheKey():
		return nil, fmt.Errorf("%s runs under other rules than yours: only the agent that started it, or a person, can use it", id)
	default:
		return j, nil
	}
}

// send writes text, if there is any, to a job's input.
func (t *JobTool) send(j *job, text string) error {
	if text == "" {
		return nil
	}
	if !j.running() {
		return fmt.Errorf("%s has ended, so the text was not sent: read its outcome with the action output", j.id)
	}
	// A command may be spread over several calls.
	for _, script := range []string{text, j.sent + text} {
		if verdict, _ := t.execute.commands.judge(script); verdict.Mode == policy.Deny {
			return fmt.Errorf("the text is refused by %s", verdict.Rule)
		}
	}
	_ = j.input.SetWriteDeadline(time.Now().Add(replyWait)) // if the pipe is closed, Write says so
	n, err := j.input.WriteString(text)
	if j.sent += text[:n]; isComplete(j.sent) || len(j.sent) > maxCommand {
		j.sent = ""
	}
	if err != nil {
		return fmt.Errorf("%s is not reading its input: only %d of %d bytes were sent", j.id, n, len(text))
	}
	return nil
}

// awaitReply returns once the job has ended, or has printed something and paused, or after replyWait.
func (j *job) awaitReply(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, replyWait)
	defer cancel()
	for {
		before := j.output.size()
		select {
		case <-ctx.Done():
			return
		case <-j.done:
			return
		case <-time.After(streamInterval):
		}
		if before > 0 && j.output.size() == before {
			return
		}
	}
}
