package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/llm"
)

// A progress shows one thread's events, as lines of the transcript and as the status.
type progress struct {
	screen  *screen
	jobs    *jobWatcher
	printer term.Printer
	agent   paddock.Info
	model   llm.Info // the one in use

	tokens, context int
	cost            llm.Cost
	todos           []paddock.Todo
	tasks           []*task
	activity        string // the current activity, shown instead of the plan's current item
	wrote           bool

	promptShown bool           // the run's prompt is on the screen, and its event is still to come
	inbox       []*llm.Message // what an earlier run left for this one to pass on

	running   map[string]*outputBuffer // the output of running commands, by call id
	truncated string                   // the full output of the last command that was truncated
	latest    string                   // the last hidden line of output
}

// A task is a running subagent.
type task struct {
	id, subagent, latest string
	calls                int
}

func newProgress(s *screen, jobs *jobWatcher, agent paddock.Info) *progress {
	return &progress{screen: s, jobs: jobs, agent: agent, model: agent.Model, printer: term.Printer{Out: s, Style: s.style, Stream: true, Replies: s, Warned: agent.Warnings}, running: map[string]*outputBuffer{}}
}

// reset sets the status from a thread that is not running.
func (p *progress) reset(thread *paddock.Thread) {
	p.tokens, p.context, p.todos = thread.Usage.Total(), thread.ContextTokens, thread.Todos
	p.cost, p.model = thread.Cost, p.agent.ModelOf(thread.Messages...)
	p.tasks, p.activity, p.latest = nil, "", ""
	p.promptShown, p.inbox = false, thread.Inbox
	p.screen.outbox.setSent(thread.Inbox)
	p.show()
}

// follow shows a run until it ends. It calls state for what the events do not say.
func (p *progress) follow(ctx context.Context, run *paddock.Run, state func(context.Context) (*paddock.Thread, error)) (paddock.Result, error) {
	// A cancelled run still sends the events that say how its calls ended.
	for event, err := range run.Events(context.WithoutCancel(ctx)) {
		if err == nil {
			p.print(event)
			p.track(event)
		}
		if err == nil && p.outdatedBy(event) {
			if thread, err := state(ctx); err == nil { // otherwise the status is corrected when the run ends
				p.catchUp(thread)
			}
		}
	}
	for call := range p.running { // their writes are held, so they have no result yet
		p.endOutput(call)
	}
	p.printer.End()
	return run.Wait()
}

// outdatedBy reports whether an event changes the status without saying how: a summary
// shrinks the context, and a background task that fails or is cancelled sends no last message.
func (p *progress) outdatedBy(event paddock.Event) bool {
	if event.Subagent != "" {
		return false
	}
	return event.Type == paddock.EventCompaction ||
		event.Type == paddock.EventMessage && len(p.tasks) > 0 && (paddock.IsNote(event.Message) || event.Message.ToolName == "cancel_async_task")
}

func (p *progress) catchUp(thread *paddock.Thread) {
	p.context = thread.ContextTokens
	for _, stored := range thread.Tasks {
		if stored.Status != "" && stored.Status != "running" {
			p.tasks = slices.DeleteFunc(p.tasks, func(t *task) bool { return t.id == stored.ID })
		}
	}
	p.show()
}

func (p *progress) print(event paddock.Event) {
	if m := event.Message; m != nil && m.ToolName == "write_todos" && !m.Failed {
		return // the plan itself is shown
	}
	if m := event.Message; event.Type == paddock.EventMessage && m.Role == llm.User && event.Subagent == "" && !paddock.IsNote(m) {
		p.printSent(m)
		return
	}
	if event.Type == paddock.EventJob {
		p.jobs.update(*event.Job)
		return
	}
	if event.Type == paddock.EventOutput {
		p.addOutput(event.CallID, event.Text)
		return
	}
	if event.Message != nil {
		p.endOutput(event.Message.CallID)
	}
	p.screen.prose = true
	p.printer.Print(event)
	p.screen.prose = false
}

// printSent shows a message at the point where it reaches the model.
func (p *progress) printSent(message *llm.Message) {
	if p.promptShown && !slices.ContainsFunc(p.inbox, func(m *llm.Message) bool { return m.ID == message.ID }) {
		p.promptShown = false
		return
	}
	p.screen.outbox.delivered()
	p.printer.EndLine()
	fmt.Fprint(p.screen, quoted(p.screen.style, message.Text()))
}

func (p *progress) addOutput(call, text string) {
	if p.running[call] == nil && copyProgress.MatchString(text) {
		p.latest = strings.TrimSpace(text)
		p.show()
		return
	}
	if p.running[call] == nil {
		p.running[call] = new(outputBuffer)
	}
	p.printer.Output(call, p.running[call].add(text))
	p.latest = p.running[call].latest()
	p.show()
}

func (p *progress) endOutput(call string) {
	output := p.running[call]
	if p.latest = ""; output == nil {
		return
	}
	delete(p.running, call)
	notice, tail := output.end()
	if notice != "" {
		p.truncated = output.whole.String()
		p.printer.EndLine()
		fmt.Fprintln(p.screen, p.screen.style.Dim(notice))
	}
	p.printer.Output(call, tail)
}

func (p *progress) track(event paddock.Event) {
	main := event.Subagent == ""
	switch event.Type {
	case paddock.EventChanges:
		// With no call, a long result or the history was saved to a file of the thread's.
		p.wrote = p.wrote || event.CallID != ""
	case paddock.EventTodos:
		if main {
			p.todos = event.Todos
		}
	case paddock.EventDelta:
		switch delta := event.Delta; {
		case main && delta.Reasoning != "" && p.activity != "Thinking":
			p.activity = "Thinking"
		case main && delta.Call != nil && delta.Call.Name != "":
			p.activity = "Preparing " + delta.Call.Name
		case main && delta.Text != "" && p.activity != "":
			p.activity = ""
		default:
			return
		}
	case paddock.EventMessage:
		p.trackMessage(event)
	case paddock.EventCompaction:
		p.cost = p.cost.Add(llm.CostOf(event.Message))
	default:
		return
	}
	p.show()
}

func (p *progress) trackMessage(event paddock.Event) {
	message := event.Message
	p.tokens += message.Usage.Total()
	if message.Role == llm.Assistant {
		if p.cost = p.cost.Add(llm.CostOf(message)); event.Subagent == "" {
			p.model = p.agent.ModelOf(message)
		}
	}
	if event.Subagent == "" {
		p.activity, p.context = "", cmp.Or(message.Usage.Total(), p.context)
		p.tasks = slices.DeleteFunc(p.tasks, func(t *task) bool { return t.id == message.CallID })
		return
	}
	at := slices.IndexFunc(p.tasks, func(t *task) bool { return t.id == event.Task })
	if at < 0 {
		at, p.tasks = len(p.tasks), append(p.tasks, &task{id: event.Task, subagent: event.Subagent})
	}
	for _, call := range message.Calls {
		p.tasks[at].calls++
		p.tasks[at].latest = ", the latest " + term.Call(call.Name, call.Args)
	}
	// No call's result marks the end of a background task or of a grading.
	if message.Role == llm.Assistant && len(message.Calls) == 0 || message.ToolName == "final_answer" && !message.Failed {
		p.tasks = slices.Delete(p.tasks, at, at+1)
	}
}

func (p *progress) show() {
	now := status{activity: "Working"}
	done := 0
	for _, todo := range p.todos {
		switch todo.Status {
		case "completed":
			done++
		case "in_progress":
			now.activity = todo.Content
		}
	}
	now.activity = firstLine(cmp.Or(p.activity, now.activity))
	if p.latest != "" {
		now.details = append(now.details, p.screen.style.Dim("  │ "+firstLine(p.latest)))
	}
	for _, t := range p.tasks {
		now.details = append(now.details, fmt.Sprintf("  %s: %s%s", term.Line(t.subagent), term.Plural(t.calls, "call"), t.latest))
	}

	// A narrow window cuts the footer's end, so the model's name comes last.
	footer := []string{formatCount(p.tokens) + " tokens", "context " + formatCount(p.context)}
	if p.model.ContextWindow > 0 {
		footer[1] = fmt.Sprintf("context %d%% of %s", 100*p.context/p.model.ContextWindow, formatCount(p.model.ContextWindow))
	}
	if done < len(p.todos) {
		footer = append(footer, fmt.Sprintf("plan %d/%d", done, len(p.todos)))
	}
	if p.tokens > 0 {
		footer = append(footer, "cost "+p.cost.String())
	}
	now.footer = strings.Join(append(footer, term.Line(p.model.Name)), " · ")
	p.screen.send(now)
}

// formatCount formats a number as 950 or 12.3k.
func formatCount(n int) string {
	return strings.ReplaceAll(humanize.SIWithDigits(float64(n), 1, ""), " ", "")
}
