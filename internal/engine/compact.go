package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

// Compact replaces all that the model sees of a thread with a summary.
func (a *Agent) Compact(ctx context.Context, threadID string) error {
	var failure error
	err := a.edit(ctx, threadID, func(r *Run) error {
		w := r.newWorker(a.main, "")
		c := w.conversation()
		switch {
		case c.Turn != nil:
			return Errorf(ErrInvalid, "thread %q has calls pending: answer or continue it first", threadID)
		case len(c.View) < 2:
			return Errorf(ErrInvalid, "thread %q is too short to compact", threadID)
		}
		if err := w.prepare(ctx); err != nil {
			return err
		}
		before := r.log.Len()
		err := w.compact(w.withCaller(ctx), len(c.View), c.Window)
		if r.log.Len() > before { // what a failed summary cost must be stored too
			failure, err = err, nil
		}
		return err
	})
	return errors.Join(failure, err)
}

// compact replaces the first cut messages of the model's view with a summary,
// and saves their transcript in a file that the model can read.
func (w *worker) compact(ctx context.Context, cut int, learned thread.Window) (err error) {
	c, budget := w.conversation(), w.budget(learned)
	transcript := window.Transcript(c.View[:cut])

	var (
		usage  llm.Usage
		cost   llm.Cost
		writer string
	)
	defer func() {
		if err != nil && (usage != llm.Usage{} || cost != llm.Cost{}) { // some parts were written, and have to be paid for
			w.log.Append(w.tag(&thread.Entry{Kind: thread.KindAbandon, Usage: &usage, Cost: &cost}))
		}
	}()
	summary, err := budget.Summarise(ctx, transcript, func(ctx context.Context, req *llm.Request) (*llm.Message, error) {
		reply, err := w.requestSummary(ctx, learned, req)
		if err == nil {
			usage, cost, writer = usage.Add(reply.Usage), cost.Add(llm.CostOf(reply)), reply.Model
		}
		if err == nil && reply.Stop == llm.StopRefusal {
			return nil, w.refusalError() // its text must not replace the conversation
		}
		return reply, err
	})
	if err != nil {
		return err
	}
	dir := gate.HistoryDir
	if w.task != "" {
		dir += "/" + fileName(w.task)
	}
	path := fmt.Sprintf("%s/%04d.md", dir, c.Compactions+1)
	if err := w.files.WriteInternal(ctx, path, []byte(transcript), internalJournal{w.log}); err != nil {
		return err
	}

	var text strings.Builder
	fmt.Fprintf(&text, "The conversation so far was summarised to save space. Its whole text is in %s and the files before it, which no rule stops you from reading.\n\n# Summary\n%s\n", path, summary)
	restate := func(heading string, m *llm.Message) {
		if m != nil && !slices.ContainsFunc(c.View[cut:], func(kept *llm.Message) bool { return kept.ID == m.ID }) {
			fmt.Fprintf(&text, "\n# %s\n%s\n", heading, window.Excerpt(m.Text(), "\n[…]\n", budget.Available()/8))
		}
	}
	restate("The request that you are working on", cmp.Or(c.Steered, c.Prompt))
	if c.Steered != nil {
		restate("The user's latest message, sent while you worked", c.Prompt)
	}
	if skills := w.skillsInUse(ctx, c.Messages); len(skills) > 0 {
		text.WriteString("\n# Skills that you were following\nBefore you go on with work that one of them covers, read its file again.\n")
		for _, file := range skills {
			fmt.Fprintf(&text, "- %q\n", file)
		}
	}
	if len(c.Todos) > 0 {
		text.WriteString("\n# Your todo list\n")
		for _, todo := range c.Todos {
			fmt.Fprintf(&text, "- [%s] %s\n", todo.Status, todo.Content)
		}
	}
	message := &llm.Message{ID: note.Prefix + "summary-" + newID(), Role: llm.User, Parts: textParts(text.String()), Model: writer}
	if cost.Unpriced == 0 {
		message.Cost = &cost.Dollars
	}
	w.log.Append(w.tag(&thread.Entry{Kind: thread.KindCompact, Message: message, Cut: cut, Window: learned, Usage: &usage}))
	w.folders.Reset()
	return nil
}

// requestSummary makes one model call for a summary, with fallback models if need be.
func (w *worker) requestSummary(ctx context.Context, learned thread.Window, req *llm.Request) (*llm.Message, error) {
	var failures []error
	for {
		attempt := *req // callModel sets the output limit of the model in use
		reply, err := w.callModel(ctx, w.budget(learned), &attempt, func(llm.Delta) {})
		if err == nil {
			return reply, nil
		}
		if err := w.fallBack(ctx, err, &failures); err != nil {
			return nil, err
		}
	}
}
