package chat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/policy"
)

// A turnKind says whether a model takes part in a turn, and so can be sent messages.
type turnKind bool

const withModel, withoutModel turnKind = true, false

// prompt sends a message. If it is refused, it returns to the draft.
func (c *chat) prompt(ctx context.Context, text string) error {
	return c.turn(ctx, withModel, func(ctx context.Context, mode paddock.Mode) (*paddock.Run, error) {
		run, err := c.Agent.Start(ctx, paddock.Request{Thread: c.Thread, Sender: c.User, Prompt: text, Mentions: true, Mode: mode})
		if c.progress.promptShown = err == nil; err != nil {
			c.outbox.putBack(text)
		}
		return run, err
	})
}

// shell runs a command that the user typed.
func (c *chat) shell(ctx context.Context, line string) error {
	return c.turn(ctx, withoutModel, func(ctx context.Context, mode paddock.Mode) (*paddock.Run, error) {
		run, err := c.Agent.Exec(ctx, paddock.Request{Thread: c.Thread, Sender: c.User, Prompt: line, Mode: mode})
		c.progress.promptShown = err == nil
		return run, err
	})
}

// turn displays a run. Each time the user answers an approval request, it goes on
// to display the resumed run.
func (c *chat) turn(ctx context.Context, kind turnKind, start starter) error {
	defer c.refresh(ctx)
	c.progress.wrote = false
	for {
		var result paddock.Result
		err := c.work(ctx, func(ctx context.Context) error {
			c.progress.show()
			run, err := c.modes.start(ctx, start)
			if err != nil {
				return err
			}
			if kind == withModel {
				defer c.outbox.forward(ctx, run, c.User)()
			}
			result, err = c.progress.follow(ctx, run, c.state)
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
			return c.finish(ctx, result)
		}
		c.refresh(ctx)
		answer, err := c.review(ctx, result.Interrupt)
		if err != nil {
			return err
		}
		start = func(ctx context.Context, mode paddock.Mode) (*paddock.Run, error) {
			answer.Mode = mode
			return c.Agent.Resume(ctx, answer)
		}
	}
}

func (c *chat) finish(ctx context.Context, result paddock.Result) error {
	if c.progress.wrote {
		c.note("Files changed: /diff shows them, /undo reverts this turn's changes.")
		_, _ = c.customCommands(ctx) // one may have been added; using it reports any error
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
	c.notify(pending)
	width, _ := c.size()
	reviewer := term.Reviewer{
		Out: c, Style: c.style, User: c.User, ReadLine: reader(askChoice), ReadText: reader(askText), ReadAnswer: reader(askAnswer), Width: width,
		Printer: &c.progress.printer,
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

// withSpinner calls do while showing a spinner labelled activity.
func (c *chat) withSpinner(ctx context.Context, activity string, do func(context.Context) error) error {
	defer c.refresh(ctx)
	c.progress.activity = activity
	c.progress.show()
	err := c.work(ctx, do)
	if errors.Is(err, context.Canceled) {
		c.note("Stopped.")
		return nil
	}
	return err
}
