package term

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/policy"
)

// ErrUndecided means that the reviewer left without deciding. The thread stays paused.
var ErrUndecided = errors.New("left undecided")

// A Reviewer asks the user at the terminal to decide the actions of an interrupt.
type Reviewer struct {
	Out   io.Writer
	Style Style
	// User is offered only the decisions that they may make.
	User string
	// ReadLine shows a prompt and returns the choice that the user types; see
	// [ChoiceReader]. If it returns an error, the review is left undecided.
	ReadLine func(ctx context.Context, prompt string) (string, error)
	// ReadText is used instead of ReadLine when the answer is free text.
	ReadText func(ctx context.Context, prompt string) (string, error)
	// ReadAnswer is used for the answer to a question. That is free text which nobody
	// has asked to give, so like a choice it must not have been typed ahead.
	ReadAnswer func(ctx context.Context, prompt string) (string, error)
	// Width is that of [Card].
	Width int
	// Printer, if set, is what displayed the run. A card does not repeat the output that it showed.
	Printer *Printer
	// Edit, if set, is used instead of [EditArgs].
	Edit func(paddock.Action) (json.RawMessage, error)
}

// ChoiceReader is like [LineReader], but first discards input that was typed
// ahead, so that the user cannot answer a question before seeing it.
func ChoiceReader(in io.Reader, out io.Writer) func(context.Context, string) (string, error) {
	read := LineReader(in, out)
	return func(ctx context.Context, prompt string) (string, error) {
		if terminal, ok := in.(*os.File); ok {
			_ = dropInput(terminal) // ask even if the terminal cannot discard input
		}
		return read(ctx, prompt)
	}
}

// LineReader returns a [Reviewer.ReadText] for a terminal that does its own line
// editing. A cancelled call keeps reading from in, so in must not be used after
// that.
func LineReader(in io.Reader, out io.Writer) func(context.Context, string) (string, error) {
	return func(ctx context.Context, prompt string) (string, error) {
		fmt.Fprint(out, prompt)
		var line []byte
		done := make(chan error, 1)
		go func() {
			// Read one byte at a time, because input after the line may be meant for an editor.
			for next := make([]byte, 1); ; line = append(line, next[0]) {
				if _, err := io.ReadFull(in, next); err != nil || next[0] == '\n' {
					done <- err
					return
				}
			}
		}()
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case err := <-done:
			return string(line), err
		}
	}
}

// A choice is an answer that a reviewer can type, in full or by its key.
type choice struct {
	key, word, label string
	needs            paddock.DecisionType
}

var choices = []choice{
	{"a", "approve", "[a]pprove", paddock.Approve},
	{"t", "thread", "approve for this [t]hread", paddock.Approve},
	{"e", "edit", "[e]dit", paddock.Edit},
	{"r", "reject", "[r]eject", paddock.Reject},
	{"s", "respond", "re[s]pond", paddock.Respond},
	{"v", "view", "[v]iew all", ""},
	{"l", "later", "[l]ater", ""},
}

// Review asks about each action in turn. With [ErrUndecided] it returns the
// decisions made so far, which answer the leading actions.
func (r Reviewer) Review(ctx context.Context, interrupt *paddock.Interrupt, files Files) ([]paddock.Decision, error) {
	if r.Edit == nil {
		r.Edit = EditArgs
	}
	interrupt = interrupt.For(r.User, policy.Groups{})
	var decisions []paddock.Decision
	for i := range interrupt.Actions {
		shown := r.Printer != nil && r.Printer.ShowedOutput(interrupt.Actions[i].CallID)
		decision, err := r.decide(ctx, Card{Interrupt: interrupt, Index: i, Files: files, Width: r.Width, OutputShown: shown})
		if err != nil {
			return decisions, err
		}
		decisions = append(decisions, decision)
	}
	return decisions, nil
}

func (r Reviewer) decide(ctx context.Context, card Card) (paddock.Decision, error) {
	action := card.action()
	if action.Question != "" && slices.Contains(action.Allowed, paddock.Respond) {
		return r.answer(ctx, card)
	}
	cut := card.Write(ctx, r.Out, r.Style, CardLines)
	offered := slices.DeleteFunc(slices.Clone(choices), func(c choice) bool {
		return c.needs != "" && !slices.Contains(action.Allowed, c.needs) ||
			c.word == "thread" && action.Grant == "" || c.word == "view" && !cut
	})
	var labels []string
	for _, c := range offered {
		labels = append(labels, c.label)
		if c.word == "thread" {
			fmt.Fprintln(r.Out, r.Style.Dim("  Approving for this thread allows: "+Line(action.Grant)))
		}
	}
	for {
		typed, err := r.ask(ctx, r.ReadLine, r.Style.Bold(strings.Join(labels, ", ")+"? "))
		if err != nil {
			return paddock.Decision{}, err
		}
		at := slices.IndexFunc(offered, func(c choice) bool { return strings.EqualFold(typed, c.key) || strings.EqualFold(typed, c.word) })
		if at < 0 {
			fmt.Fprintln(r.Out, "Type one of the letters in brackets, then Enter.")
			continue
		}
		decision := paddock.Decision{Type: offered[at].needs}
		switch offered[at].word {
		case "thread":
			decision.Remember = true
		case "reject":
			decision.Message, err = r.ask(ctx, r.ReadText, "Why? The model is told (Enter for no reason): ")
		case "respond":
			if decision.Message, err = r.ask(ctx, r.ReadText, "Your answer, in place of the tool's result: "); err == nil && decision.Message == "" {
				continue
			}
		case "edit":
			if decision.Args, err = r.Edit(action); err != nil {
				fmt.Fprintln(r.Out, r.Style.Red(Line(err.Error())))
				continue
			}
		case "view":
			card.Write(ctx, r.Out, r.Style, 0)
			continue
		case "later":
			err = ErrUndecided
		}
		return decision, err
	}
}

func (r Reviewer) ask(ctx context.Context, read func(context.Context, string) (string, error), prompt string) (string, error) {
	line, err := read(ctx, prompt)
	if err != nil {
		fmt.Fprintln(r.Out)
		return "", ErrUndecided
	}
	return strings.TrimSpace(line), nil
}
