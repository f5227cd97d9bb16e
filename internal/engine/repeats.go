package engine

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/llm"
)

// maxCycle is the most steps that a repeated sequence can have and still be noticed.
const maxCycle = 6

// A pastStep is a reply's calls, with their results in the same order.
type pastStep struct {
	calls   []llm.ToolCall
	results []*llm.Message
}

// checkProgress stops a model that goes on making the same calls and getting the same
// results. It allows twice as many repeats as of a failure, since the model may be
// waiting for something to change.
func (w *worker) checkProgress(c thread.Conversation) error {
	times := 2 * min(w.run.agent.limits.Repeats, c.Steps)
	if times == 0 || c.Steps < times {
		return nil
	}
	steps := latestSteps(c.Messages, min(c.Steps, times*maxCycle))
	for length := 1; length*times <= len(steps); length++ {
		cycle := steps[:length]
		if !slices.EqualFunc(steps[:length*(times-1)], steps[length:length*times], sameStep) || slices.ContainsFunc(cycle, w.waitsForJob) {
			continue
		}
		var names []string
		for _, step := range cycle {
			names = append(names, convert(step.calls, func(call llm.ToolCall) string { return call.Name })...)
		}
		slices.Sort(names)
		return Errorf(ErrLimit, "stopped because the model repeated the same call of %s %d times, with the same result each time: "+
			"send a prompt that says what to do instead, or raise limits.repeats", strings.Join(slices.Compact(names), " and "), times)
	}
	return nil
}

// latestSteps returns up to limit steps, the latest first. It stops at a reply without calls.
func latestSteps(messages []*llm.Message, limit int) []pastStep {
	steps := make([]pastStep, 0, limit)
	for i, m := range slices.Backward(messages) {
		if m.Role != llm.Assistant {
			continue
		}
		if len(steps) == limit || len(m.Calls) == 0 || i+len(m.Calls) >= len(messages) {
			break
		}
		steps = append(steps, pastStep{m.Calls, messages[i+1 : i+1+len(m.Calls)]})
	}
	return steps
}

func sameStep(a, b pastStep) bool {
	return slices.EqualFunc(a.calls, b.calls, func(a, b llm.ToolCall) bool { return a.Name == b.Name && bytes.Equal(a.Args, b.Args) }) &&
		slices.EqualFunc(a.results, b.results, sameResult)
}

func sameResult(a, b *llm.Message) bool {
	return slices.EqualFunc(a.Parts, b.Parts, func(p, q llm.Part) bool {
		return bytes.Equal(p.Data, q.Data) && (p.Text == q.Text || withoutOffloadPath(p.Text, a.CallID) == withoutOffloadPath(q.Text, b.CallID))
	})
}

// withoutOffloadPath removes the name of the file that holds a long result, which differs for each call.
func withoutOffloadPath(text, callID string) string {
	return strings.ReplaceAll(text, "/"+fileName(callID), "")
}

// waitsForJob reports whether a step asks about a job that is still running.
func (w *worker) waitsForJob(step pastStep) bool {
	return slices.ContainsFunc(step.calls, func(call llm.ToolCall) bool {
		var args struct{ ID, Action string }
		return call.Name == tools.Job && json.Unmarshal(call.Args, &args) == nil && args.Action == "output" &&
			slices.ContainsFunc(w.run.agent.Jobs(w.run.Thread()), func(job Job) bool { return job.ID == args.ID && job.State == shell.JobRunning })
	})
}
