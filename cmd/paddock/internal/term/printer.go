package term

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
)

// A Printer prints a run's events as lines of progress. Only Out is required.
type Printer struct {
	Out   io.Writer
	Style Style
	// Stream prints the agent's text as it arrives, including the final answer.
	// Otherwise only text that comes with tool calls is printed, and the caller
	// prints the answer.
	Stream bool
	// Replies, if set, is given the agent's text instead of Out.
	Replies Replies
	// Warned holds the warnings that the caller has printed, which every run repeats.
	Warned []string

	calls    map[string]llm.ToolCall // calls that have no result yet
	showed   map[string]bool         // those of them whose output has been printed
	streamed bool                    // part of the current reply has been printed
	midLine  bool
	inOutput bool // the unfinished line is a command's output
}

// Replies shows the agent's replies, one at a time. Their text is not escaped.
// Lines about other events may be printed while a reply is open.
type Replies interface {
	AddReply(text string)
	EndReply()
}

// Expect records calls made by an earlier run, so that the printer can describe their results.
func (p *Printer) Expect(calls ...llm.ToolCall) {
	if p.calls == nil {
		p.calls = map[string]llm.ToolCall{}
	}
	for _, call := range calls {
		p.calls[call.ID] = call
	}
}

// Print shows an event.
func (p *Printer) Print(event paddock.Event) {
	switch event.Type {
	case paddock.EventDelta:
		if p.Stream && event.Subagent == "" {
			p.delta(*event.Delta)
		}
	case paddock.EventMessage:
		p.message(event)
	case paddock.EventOutput:
		p.Output(event.CallID, event.Text)
	case paddock.EventTodos:
		p.lines(event, p.Style.Todos(event.Todos)...)
	case paddock.EventJob:
		p.lines(event, p.Style.Job(*event.Job))
	case paddock.EventCompaction:
		p.lines(event, p.Style.Dim("Earlier messages were summarised to fit the model's window."))
	case paddock.EventWarning:
		if !slices.Contains(p.Warned, event.Text) {
			p.lines(event, p.Style.Yellow("warning: ")+Line(event.Text))
		}
	case paddock.EventCustom:
		p.lines(event, p.Style.Dim(Line(Clip(string(event.Value), summaryWidth))))
	}
}

// End ends the current reply and line.
func (p *Printer) End() {
	if p.streamed = false; p.Replies != nil {
		p.Replies.EndReply()
	}
	p.EndLine()
}

// EndLine ends a line that streamed text has left open.
func (p *Printer) EndLine() {
	if p.midLine {
		fmt.Fprintln(p.Out)
	}
	p.midLine, p.inOutput = false, false
}

func (p *Printer) delta(delta llm.Delta) {
	switch {
	case delta.Restart && p.streamed:
		p.End()
		p.lines(paddock.Event{}, p.Style.Dim("The reply was aborted, and is being retried."))
	case delta.Text != "":
		p.streamed = true
		p.text(delta.Text)
	}
}

func (p *Printer) message(event paddock.Event) {
	switch message := event.Message; message.Role {
	case llm.Tool:
		p.lines(event, p.Style.Result(p.calls[message.CallID], message, event.Verdict))
		delete(p.calls, message.CallID)
		delete(p.showed, message.CallID)
	case llm.User:
		if paddock.IsNote(message) {
			p.note(event)
		}
	case llm.Assistant:
		p.Expect(message.Calls...)
		if event.Subagent != "" {
			return
		}
		if !p.streamed && (p.Stream || len(message.Calls) > 0) {
			p.text(message.Text())
		}
		p.End()
		for _, call := range message.Calls {
			if call.Name == "execute" || call.Name == "task" { // these take a while
				p.lines(event, p.Style.Dim("… "+Call(call.Name, call.Args)))
			}
		}
	}
}

// noteLines is how many lines of a note are printed.
const noteLines = 6

// note prints what Paddock itself tells the model, such as a hook's complaint.
// Without it, the agent would seem to go back to work for no reason.
func (p *Printer) note(event paddock.Event) {
	lines := strings.FieldsFunc(event.Message.Text(), func(r rune) bool { return r == '\n' || r == '\r' })
	if hidden := len(lines) - noteLines; hidden > 1 {
		lines = append(lines[:noteLines], "… "+Plural(hidden, "line")+" not shown")
	}
	label := "Told the agent: "
	for _, line := range lines {
		p.lines(event, p.Style.Dim(label+Line(Clip(line, 4*summaryWidth))))
		label = "  "
	}
}

func (p *Printer) text(text string) {
	if text == "" {
		return
	}
	if p.inOutput {
		p.EndLine()
	}
	if p.Replies != nil {
		p.Replies.AddReply(text)
		return
	}
	fmt.Fprint(p.Out, Prose(text))
	p.midLine = !strings.HasSuffix(text, "\n")
}

// Output prints a command's output behind a bar, so that it cannot be mistaken for Paddock's own.
func (p *Printer) Output(callID, text string) {
	if p.showed == nil {
		p.showed = map[string]bool{}
	}
	p.showed[callID] = true
	for line := range strings.Lines(Prose(text)) {
		if !p.inOutput {
			p.EndLine()
			fmt.Fprint(p.Out, p.Style.Dim("  │ "))
		}
		fmt.Fprint(p.Out, line)
		p.midLine = !strings.HasSuffix(line, "\n")
		p.inOutput = p.midLine
	}
}

// ShowedOutput reports whether the output of a call that has no result yet has been printed.
func (p *Printer) ShowedOutput(callID string) bool { return p.showed[callID] }

func (p *Printer) lines(event paddock.Event, lines ...string) {
	p.EndLine()
	prefix := ""
	if event.Subagent != "" {
		prefix = p.Style.Dim("  " + Line(event.Subagent) + ": ")
	}
	for _, line := range lines {
		fmt.Fprintln(p.Out, prefix+line)
	}
}
