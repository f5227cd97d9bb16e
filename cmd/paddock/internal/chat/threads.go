package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/llm"
)

const (
	listedThreads = 20
	// recapMessages is how many of a thread's messages are shown when it is reopened.
	recapMessages = 30
)

// state returns the open thread, which is empty before its first message.
func (c *chat) state(ctx context.Context) (*paddock.Thread, error) {
	thread, err := c.modes.read(func() (*paddock.Thread, error) { return c.Agent.Thread(ctx, c.Thread) })
	if errors.Is(err, paddock.ErrNotFound) {
		return new(paddock.Thread), nil
	}
	return thread, err
}

// open switches to a thread, shows its latest messages, and asks for any pending approval.
// It gives the thread a mode, unless that is empty.
func (c *chat) open(ctx context.Context, id string, mode paddock.Mode) error {
	if err := c.modes.store(ctx); err != nil { // the last thread's may have been chosen just now
		return err
	}
	c.Thread = cmp.Or(id, uuid.NewString())
	c.jobs.open(c.Thread)
	c.progress = newProgress(c.screen, c.jobs, c.info())
	opened := c.Thread
	c.send(forgetFilesMsg(func() *fileIndex { return listFiles(ctx, c.Agent, opened) }))
	thread, err := c.Agent.Thread(ctx, c.Thread)
	if err != nil {
		thread = new(paddock.Thread)
	}
	c.modes.open(c.Thread, thread.Mode, mode)
	if err != nil && !errors.Is(err, paddock.ErrNotFound) {
		return err
	}
	if err := c.modes.store(ctx); err != nil {
		return err
	}
	c.progress.reset(thread)
	if _, err := c.customCommands(ctx); err != nil {
		c.warn("the project's commands cannot be completed: " + err.Error())
	}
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
		if message.Role == llm.User && !paddock.IsNote(message) {
			fmt.Fprint(c, quoted(c.style, message.Text()))
		} else {
			c.progress.print(paddock.Event{Type: paddock.EventMessage, Message: message, Verdict: new(thread.Verdicts[message.CallID])})
		}
	}
	c.progress.print(paddock.Event{Type: paddock.EventTodos, Todos: thread.Todos})
	for _, message := range slices.Backward(thread.Messages) {
		if message.Model != "" {
			if now := c.info().ModelOf(message).Name; now != message.Model {
				c.note(term.Line("The last reply came from " + message.Model + ", and the next will come from " + now + ". /model changes that."))
			}
			break
		}
	}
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

func (c *chat) threads(ctx context.Context, which string) (err error) {
	if n, err := strconv.Atoi(which); err == nil && n >= 1 && n <= len(c.listed) {
		which = c.listed[n-1].ID
	}
	if which != "" {
		if _, err := c.Agent.Thread(ctx, which); err != nil {
			return fmt.Errorf("%w: /threads lists them", err)
		}
		return c.open(ctx, which, "")
	}
	if c.listed, err = c.Agent.Threads(ctx, paddock.ThreadQuery{Limit: listedThreads}); err != nil {
		return err
	}
	if len(c.listed) == 0 {
		c.note("There are no threads yet.")
		return nil
	}
	var list strings.Builder
	table := tabwriter.NewWriter(&list, 0, 0, 2, ' ', 0)
	for i, thread := range c.listed {
		status := term.Line(string(thread.Status))
		if thread.ID == c.Thread {
			status = "this one"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", i+1, humanize.Time(thread.Updated), status, term.Line(term.Clip(thread.Title, 44)))
	}
	err = table.Flush()
	fmt.Fprint(c, list.String())
	c.note("/threads N opens one.")
	return err
}

func (c *chat) newThread(ctx context.Context, _ string) error {
	c.note("This is a new thread. /threads lists the earlier ones.")
	return c.open(ctx, "", c.Mode)
}

func (c *chat) resume(ctx context.Context, _ string) error {
	thread, err := c.state(ctx)
	if err != nil {
		return err
	}
	if !thread.Unfinished && thread.Interrupt == nil {
		c.note("There is no pending approval or stopped run.")
		return nil
	}
	return c.turn(ctx, withModel, func(ctx context.Context, mode paddock.Mode) (*paddock.Run, error) {
		return c.Agent.Start(ctx, paddock.Request{Thread: c.Thread, Sender: c.User, Mode: mode})
	})
}

func (c *chat) compact(ctx context.Context, _ string) error {
	before := c.progress.context
	if before == 0 {
		c.note("There is nothing to summarise.")
		return nil
	}
	return c.withSpinner(ctx, "Summarising", func(ctx context.Context) error {
		if err := c.Agent.Compact(ctx, c.Thread); err != nil {
			return err
		}
		c.refresh(ctx)
		c.note(fmt.Sprintf("Summarised: the context went from about %s tokens to %s.", formatCount(before), formatCount(c.progress.context)))
		return nil
	})
}
