// Package chat implements "paddock chat", a conversation with an agent in a
// terminal. Finished output goes into the terminal's own scrollback.
//
// The conversation is sequential code that writes to a screen and asks it
// questions. Only the live area at the bottom of the screen, which holds the
// status and the input, runs in an event loop.
package chat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/llm"
)

// Config describes a chat.
type Config struct {
	Agent *paddock.Agent
	// Thread is the id of the thread to open. If it is empty, an id is generated. A
	// thread that does not exist is created by the first message.
	Thread string
	// User is the reviewer, for the audit log.
	User string
	// Mode, if set, is given to the first thread and to each new one.
	Mode paddock.Mode
	// OpenModels opens the model that /model names, followed by its fallback models.
	OpenModels func(name string) ([]llm.Model, error)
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
	progress     *progress
	jobs         *jobWatcher
	modes        *modeSwitch
	chosenModels map[string]modelChoice // by thread
	listed       []paddock.ThreadInfo   // the last output of /threads, in order
}

// Run runs the chat until the user exits or ctx is cancelled. It returns the id of
// the thread that was open at the end, and the model that /model gave it, if any.
func Run(ctx context.Context, cfg Config) (thread, model string, err error) {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	c := &chat{Config: cfg, modes: &modeSwitch{agent: cfg.Agent, user: cfg.User}, chosenModels: map[string]modelChoice{}}
	c.screen = newScreen(cfg.In, cfg.Out, quit, modeKeys{c.modes, func() {
		if err := c.modes.store(ctx); err != nil {
			c.warn(err.Error())
		}
	}})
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
	return c.Thread, c.chosenModels[c.Thread].name, errors.Join(err, c.modes.store(ctx))
}

func (c *chat) converse(ctx context.Context) {
	c.greet()
	c.loadHistory(ctx)
	for err := c.open(ctx, c.Thread, c.Mode); ctx.Err() == nil; {
		if err != nil {
			c.report(err)
		}
		var text string
		if text, err = c.outbox.take(ctx); err != nil {
			return
		}
		fmt.Fprint(c, quoted(c.style, text))
		err = c.handle(ctx, text)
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
	c.note("Enter sends, Ctrl-J adds a line, @ names a file, /help lists the rest.")
}

// note prints a dimmed message from Paddock itself. The text must already be escaped.
func (c *chat) note(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		c.printWrapped(c.style.Dim(line))
	}
}

// report prints why a turn or a command stopped early, and moves any queued
// messages back to the draft.
func (c *chat) report(err error) {
	c.send(unqueueMsg(c.outbox.takeAll()))
	switch {
	case errors.Is(err, term.ErrUndecided):
		c.note("Paused, with nothing decided. /resume asks again; a new message withdraws the request.")
	case errors.Is(err, context.Canceled):
		c.note("Stopped. The thread is kept: /resume continues, or type a new message.")
	default:
		c.printWrapped(c.style.Red("error:") + " " + term.Escape(err.Error()))
	}
}
