// Package chat implements "paddock chat", a conversation with an agent in a
// terminal. Finished output goes into the terminal's own scrollback.
//
// The conversation is sequential code that writes to a screen and asks it
// questions. Only the live area at the bottom of the screen, which holds the
// status and the input, runs in an event loop.
package chat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

// recapMessages is how many of a thread's messages are shown when it is reopened.
const recapMessages = 30

// Config describes a chat.
type Config struct {
	Agent *paddock.Agent
	// Thread is the id of the thread to open. If it is empty, an id is generated. A
	// thread that does not exist is created by the first message.
	Thread string
	// User is the reviewer, for the audit log.
	User string
	// In and Out are a terminal.
	In  io.Reader
	Out io.Writer
	// DivertWarnings passes logged warnings to show until restore is called. Written
	// straight to the terminal, they would be drawn over.
	DivertWarnings func(show func(text string)) (restore func())
}

type chat struct {
	Config
	*screen
	progress *progress
	jobs     *jobWatcher
	listed   []paddock.ThreadInfo // the last output of /threads, in order
}

// Run runs the chat until the user exits or ctx is cancelled. It returns the id of
// the thread that was open at the end.
func Run(ctx context.Context, cfg Config) (thread string, err error) {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	c := &chat{Config: cfg, screen: newScreen(cfg.In, cfg.Out, quit)}
	c.jobs = &jobWatcher{agent: cfg.Agent, screen: c.screen, reported: map[jobKey]bool{}}
	go c.jobs.watch(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		c.converse(ctx)
		c.send(exitMsg{})
	}()
	restore := cfg.DivertWarnings(c.warn)
	_, err = c.program.Run()
	restore()
	quit()
	<-ended
	c.jobs.writeLeaving(cfg.Out)
	return c.Thread, err
}

func (c *chat) converse(ctx context.Context) {
	c.greet()
	c.loadHistory(ctx)
	for err := c.open(ctx, c.Thread); ctx.Err() == nil; {
		if err != nil {
			c.report(err)
		}
		var text string
		if text, err = c.ask(ctx, askMessage, ""); err != nil {
			return
		}
		fmt.Fprint(c, quoted(c.style, text))
		if name, argument, ok := parseCommand(text); ok {
			err = c.command(ctx, name, argument)
		} else {
			err = c.turn(ctx, func(ctx context.Context) (*paddock.Run, error) {
				return c.Agent.Start(ctx, paddock.Request{Thread: c.Thread, Sender: c.User, Prompt: text})
			})
		}
	}
}

func (c *chat) greet() {
	info := c.Agent.Info()
	model := term.Line(info.Model.Name)
	if strings.HasPrefix(model, "script:") {
		model += " (scripted: it plays fixed steps)"
	}
	fmt.Fprintln(c, c.style.Bold("Paddock"), c.style.Dim(model))
	for _, mount := range info.Mounts {
		if mount.HostDir != "" {
			c.note(term.Line(mount.Path + " is " + mount.HostDir))
		}
	}
	for _, warning := range info.Warnings {
		fmt.Fprintln(c, c.style.Yellow("warning:"), term.Line(warning))
	}
	c.note("Enter sends, Ctrl-J adds a line, /help lists the rest.")
}

// loadHistory fills the input history from the thread being opened or, if none was
// named, from the latest thread.
func (c *chat) loadHistory(ctx context.Context) {
	id := c.Thread
	if latest, _ := c.Agent.Threads(ctx, paddock.ThreadQuery{Limit: 1}); id == "" && len(latest) > 0 {
		id = latest[0].ID
	}
	thread, err := c.Agent.Thread(ctx, id)
	if err != nil {
		return // there is no history
	}
	var history historyMsg
	for _, message := range thread.Messages {
		if message.Role == llm.User && !paddock.IsNote(message) {
			history = append(history, message.Text())
		}
	}
	c.send(slices.Compact(history))
}

// note prints a dimmed message from Paddock itself. The text must already be escaped.
func (c *chat) note(text string) {
	width, _ := c.size()
	for line := range strings.SplitSeq(text, "\n") {
		for _, row := range breakAtWords(line, width) {
			fmt.Fprintln(c, c.style.Dim(row))
		}
	}
}

// report prints why a turn or a command stopped early, and moves any queued
// messages back to the draft.
func (c *chat) report(err error) {
	c.send(unqueueMsg{})
	switch {
	case errors.Is(err, term.ErrUndecided):
		c.note("Paused, with nothing decided. /resume asks again; a new message withdraws the request.")
	case errors.Is(err, context.Canceled):
		c.note("Stopped. The thread is kept: /resume continues, or type a new message.")
	default:
		fmt.Fprintln(c, c.style.Red("error:"), term.Escape(err.Error()))
	}
}

// state returns the open thread, which is empty before its first message.
func (c *chat) state(ctx context.Context) (*paddock.Thread, error) {
	thread, err := c.Agent.Thread(ctx, c.Thread)
	if errors.Is(err, paddock.ErrNotFound) {
		return new(paddock.Thread), nil
	}
	return thread, err
}

// open switches to a thread, shows its latest messages, and asks for any pending approval.
func (c *chat) open(ctx context.Context, id string) error {
	if c.Thread = id; id == "" {
		c.Thread = uuid.NewString()
	}
	c.jobs.open(c.Thread)
	c.progress = newProgress(c.screen, c.jobs, c.Agent.Info())
	thread, err := c.state(ctx)
	if err != nil {
		return err
	}
	c.progress.reset(thread)
	if len(thread.Messages) > 0 {
		c.recap(thread)
	}
	if thread.Interrupt != nil {
		return c.resume(ctx, "")
	}
	if thread.Unfinished {
		c.note("The last run was aborted: /resume continues it.")
	}
	return nil
}

func (c *chat) recap(thread *paddock.Thread) {
	c.note("\nThread " + term.Line(thread.ID))
	skipped := max(len(thread.Messages)-recapMessages, 0)
	if skipped > 0 {
		c.note(term.Plural(skipped, "earlier message") + " not shown: paddock threads show prints them.")
	}
	for _, message := range thread.Messages[:skipped] {
		c.progress.printer.Expect(message.Calls...)
	}
	for _, task := range thread.Tasks {
		for _, message := range task.Messages {
			c.progress.printer.Expect(message.Calls...)
		}
	}
	for _, message := range thread.Messages[skipped:] {
		switch {
		case paddock.IsNote(message):
			c.note(firstLine(message.Text()))
		case message.Role == llm.User:
			fmt.Fprint(c, quoted(c.style, message.Text()))
		default:
			c.progress.print(paddock.Event{Type: paddock.EventMessage, Message: message, Verdict: new(thread.Verdicts[message.CallID])})
		}
	}
	c.progress.print(paddock.Event{Type: paddock.EventTodos, Todos: thread.Todos})
}

// turn displays a run. Each time the user answers an approval request, it goes on
// to display the resumed run.
func (c *chat) turn(ctx context.Context, start func(context.Context) (*paddock.Run, error)) error {
	defer c.refresh(ctx)
	c.progress.wrote = false
	for {
		var result paddock.Result
		err := c.work(ctx, func(ctx context.Context) error {
			c.progress.show()
			run, err := start(ctx)
			if err == nil {
				result, err = c.progress.follow(ctx, run)
			}
			return err
		})
		switch {
		case errors.Is(err, paddock.ErrLimit):
			return fmt.Errorf("%w\nThe thread is kept: type a new message", err)
		case result.Status == paddock.Failed:
			return fmt.Errorf("%w\nThe thread is kept: /resume tries again", err)
		case err != nil:
			return err
		case result.Interrupt == nil:
			return c.finish(result)
		}
		c.refresh(ctx)
		answer, err := c.review(ctx, result.Interrupt)
		if err != nil {
			return err
		}
		start = func(ctx context.Context) (*paddock.Run, error) { return c.Agent.Resume(ctx, answer) }
	}
}

func (c *chat) finish(result paddock.Result) error {
	if c.progress.wrote {
		c.note("Files changed: /diff shows them, /undo reverts this turn's changes.")
	}
	if result.Output != nil {
		return term.WriteJSON(c, result.Output)
	}
	return nil
}

// refresh updates the footer from the thread. On an error the footer stays as it is.
func (c *chat) refresh(ctx context.Context) {
	if thread, err := c.state(ctx); err == nil {
		c.progress.reset(thread)
	}
}

func (c *chat) review(ctx context.Context, pending *paddock.Interrupt) (paddock.Answer, error) {
	answer := paddock.Answer{Thread: c.Thread, Interrupt: pending.ID, User: c.User}
	files, err := c.Agent.Workspace(ctx, c.Thread, "")
	if err != nil {
		return answer, err
	}
	defer files.Close()
	files.ShowTo(c.User, policy.Groups{})
	reader := func(kind questionKind) func(context.Context, string) (string, error) {
		return func(ctx context.Context, label string) (string, error) {
			text, err := c.ask(ctx, kind, label)
			if err == nil {
				fmt.Fprintln(c, label+term.Escape(text))
			}
			return text, err
		}
	}
	reviewer := term.Reviewer{
		Out: c, Style: c.style, User: c.User, ReadLine: reader(askChoice), ReadText: reader(askText),
		Edit: func(action paddock.Action) (json.RawMessage, error) {
			var args json.RawMessage
			if err := c.release(ctx, func() (err error) { args, err = term.EditArgs(action); return err }); err != nil {
				return nil, err
			}
			return args, nil
		},
	}
	answer.Decisions, err = reviewer.Review(ctx, pending, files)
	return answer, err
}
