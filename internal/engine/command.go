package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/engine/prompt"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
)

// Commands returns the custom commands and the skills that a person can run, with
// warnings about the folders that could not be read.
func (a *Agent) Commands(ctx context.Context, files *gate.Workspace) ([]prompt.Command, []string) {
	return prompt.Commands(ctx, files.View(gate.DenyInterrupts), a.info.Commands, a.info.Skills)
}

// An expansion is what the model sees in place of a prompt that a person typed.
type expansion struct {
	of     *llm.Message
	parts  []llm.Part
	seen   []thread.Version // the files that are attached
	access prompt.Access
	nested string // as in [thread.Entry]
}

// expand runs the command that a prompt names, and attaches the files that the
// command mentions. If mentions is set, it attaches those of any prompt. It returns
// nil if the prompt stays as it is.
func (w *worker) expand(ctx context.Context, m *llm.Message, mentions bool) (*expansion, error) {
	if m.Role != llm.User || note.Is(m) || len(m.Parts) == 0 {
		return nil, nil
	}
	pieces, err := w.findCommand(ctx, m.Parts[0].Text)
	if err != nil || pieces == nil && !mentions {
		return nil, err
	}
	return w.expandTo(ctx, m, pieces, mentions)
}

// expandTo is [worker.expand] for a prompt whose command, if it has one, has been found.
func (w *worker) expandTo(ctx context.Context, m *llm.Message, pieces []prompt.Piece, mentions bool) (*expansion, error) {
	names := prompt.References(m.Text())
	if pieces != nil {
		// What a script prints is not searched, since anyone may have written it.
		typed := names
		names = prompt.References(strings.Join(convert(pieces, func(piece prompt.Piece) string { return piece.Text }), ""))
		names = slices.DeleteFunc(names, func(name string) bool { return !mentions && slices.Contains(typed, name) })
	}
	attached, err := w.attach(ctx, names)
	if err != nil || pieces == nil && attached.parts == nil {
		return nil, err
	}
	parts := slices.Clone(m.Parts)
	if pieces != nil {
		if parts[0].Text, err = w.render(ctx, pieces); err != nil {
			return nil, err
		}
	}
	attached.of, attached.parts = m, append(parts, attached.parts...)
	return &attached, nil
}

// findCommand returns the command that text runs, with its arguments filled in, or
// nil if text names none.
func (w *worker) findCommand(ctx context.Context, text string) ([]prompt.Piece, error) {
	name, arguments, ok := prompt.Invocation(text)
	if !ok {
		return nil, nil
	}
	commands, warnings := w.run.agent.Commands(ctx, w.files)
	names := func(commands []prompt.Command) []string {
		return convert(commands, func(command prompt.Command) string { return "/" + command.Name })
	}
	switch found := prompt.Find(commands, name); len(found) {
	case 0:
		if near, ok := suggest.Nearest("/"+name, names(commands)); ok {
			warnings = append(warnings, fmt.Sprintf("there is no command /%s, so the prompt was sent as typed: did you mean %s?", name, near))
		}
		for _, warning := range warnings {
			w.warn(warning)
		}
		return nil, ctx.Err()
	case 1:
		pieces, err := found[0].Expand(arguments)
		if err != nil {
			return nil, Errorf(ErrInvalid, "/%s (%s) cannot be run: %v", found[0].Name, found[0].Path, err)
		}
		record := w.promptRecord("command", found[0].Path)
		w.log.Audit(&record)
		return pieces, nil
	default:
		return nil, Errorf(ErrInvalid, "/%s could be any of %s: type one of those", name, strings.Join(names(found), ", "))
	}
}

// fitPrompt is [worker.fitInput] for a prompt that may have been expanded. The entry
// keeps what the person typed as its message.
func (w *worker) fitPrompt(ctx context.Context, m *llm.Message, expanded *expansion) (*thread.Entry, error) {
	if expanded == nil || expanded.of != m {
		return w.fitInput(ctx, m)
	}
	entry, err := w.fitInput(ctx, &llm.Message{ID: m.ID, Role: m.Role, Parts: expanded.parts})
	if err != nil {
		return nil, err
	}
	if entry.Shown == nil { // the model sees all of it, and so has read the files
		entry.Shown, entry.Seen, entry.Nested = entry.Message, expanded.seen, expanded.nested
	}
	maskMessage(w.files.Masker(), m)
	entry.Message = m
	return entry, nil
}

// refusePrompt returns the error for a prompt that could not be expanded. If err is a
// [refusal], it drops what the session has appended and stores the audit record instead.
func (s *session) refusePrompt(ctx context.Context, err error) error {
	const notSent = "the prompt was not sent, because %w"
	refused, ok := errors.AsType[*refusal](err)
	if !ok && errors.Is(err, ErrInvalid) {
		return fmt.Errorf(notSent, err)
	} else if !ok {
		return err
	}
	if dropErr := s.log.Discard(ctx); dropErr != nil {
		return errors.Join(err, dropErr)
	}
	s.log.Audit(&refused.record)
	return errors.Join(fmt.Errorf(notSent, refused.cause), s.commit(ctx))
}
