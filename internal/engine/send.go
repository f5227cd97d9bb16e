package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/engine/prompt"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
)

// A message that is sent during a run cannot join the conversation at once: the
// reply to a request in progress would seem to answer it. It is stored in the
// thread's inbox, and the main worker moves it to the conversation between steps.

// maxInbox limits the messages that wait for the model's next step.
const maxInbox = 100

// Send stores a message for the model's next step. It is documented on paddock.Run.
func (r *Run) Send(ctx context.Context, sender string, parts []llm.Part) error {
	if !slices.ContainsFunc(parts, func(part llm.Part) bool { return part.Kind != llm.TextPart || strings.TrimSpace(part.Text) != "" }) {
		return Errorf(ErrInvalid, "the message is empty")
	}
	done, err := r.edit(ctx, func(*Run) error {
		if err := r.checkNoCommand(ctx, parts[0].Text); err != nil {
			return err
		}
		if len(r.inbox()) >= maxInbox {
			return Errorf(ErrInvalid, "%d messages already wait for the model's next step: wait for that, or cancel the run", maxInbox)
		}
		m := &llm.Message{ID: newID(), Role: llm.User, Parts: slices.Clone(parts)}
		maskMessage(r.files.Masker(), m)
		r.log.Append(&thread.Entry{Kind: thread.KindSent, Message: m, Requester: cmp.Or(sender, r.user, storage.Account())})
		r.wake()
		return nil
	})
	if done {
		return err
	}
	select { // so that the caller can start another run
	case <-r.done:
	case <-ctx.Done():
	}
	return ErrRunEnded
}

// checkNoCommand refuses a custom command, whose scripts cannot run beside the run's own work.
func (r *Run) checkNoCommand(ctx context.Context, text string) error {
	name, _, ok := prompt.Invocation(text)
	if !ok {
		return nil
	}
	if commands, _ := r.agent.Commands(ctx, r.files); len(prompt.Find(commands, name)) > 0 {
		return Errorf(ErrInvalid, "/%s is a command, which cannot join a run in progress: send it when the run ends", name)
	}
	return nil
}

// endEditsIfAnswered is like [Run.endEdits], but does nothing and reports false while a message waits.
func (r *Run) endEditsIfAnswered() bool {
	r.editing.Lock()
	defer r.editing.Unlock()
	r.ending = len(r.inbox()) == 0
	return r.ending
}

func (r *Run) inbox() []*llm.Message {
	return readState(r.log, func(state *thread.State) []*llm.Message { return slices.Clone(state.Inbox) })
}

// converse runs the main worker's loop until no message is left unanswered, and then refuses more.
func (w *worker) converse(ctx context.Context) error {
	err := w.loop(ctx)
	for err == nil && !w.run.endEditsIfAnswered() {
		err = w.loop(ctx)
	}
	w.run.endEdits()
	_ = w.deliverSent(context.WithoutCancel(ctx)) // if this fails, the messages stay in the inbox
	return err
}

// deliverSent moves the inbox to the main conversation, unless calls there still lack results.
func (w *worker) deliverSent(ctx context.Context) error {
	if w.task != "" {
		return nil
	}
	for _, sent := range w.run.inbox() {
		if w.conversation().Turn != nil {
			break
		}
		m := &llm.Message{ID: sent.ID, Role: sent.Role, Parts: slices.Clone(sent.Parts)}
		expanded, err := w.expandSent(ctx, m)
		if err != nil {
			return err
		}
		entry, err := w.fitPrompt(ctx, m, expanded)
		if err != nil {
			return err
		}
		w.log.Append(entry)
	}
	return nil
}

// expandSent attaches what a sent message mentions. The message has been accepted,
// so if a mention would have refused a prompt, it goes on as it was typed.
func (w *worker) expandSent(ctx context.Context, m *llm.Message) (*expansion, error) {
	expanded, err := w.expandTo(ctx, m, nil, true)
	if refused, ok := errors.AsType[*refusal](err); ok {
		w.log.Audit(&refused.record)
		err = refused.cause
	}
	if errors.Is(err, ErrInvalid) && ctx.Err() == nil {
		w.warn("Your message was passed on with nothing attached, because " + err.Error())
		return nil, nil
	}
	return expanded, err
}
