package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

// fitInput returns the log entry for an input message. If a prompt is too
// large, the entry also holds a shortened version for the model.
func (w *worker) fitInput(ctx context.Context, m *llm.Message) (*thread.Entry, error) {
	maskMessage(w.files.Masker(), m)
	entry := w.tag(&thread.Entry{Kind: thread.KindMessage, Message: m})
	tokens := max(w.budget(w.conversation().Window).Prompt(), minTokenBudget)
	if m.Role != llm.User || window.PartTokens(m.Parts) <= tokens {
		return entry, nil
	}
	parts, err := w.offload(ctx, m.Parts, gate.HistoryDir+"/prompt-"+fileName(m.ID)+".md", tokens)
	if err != nil {
		return nil, errors.Join(Errorf(ErrInvalid, "the prompt is too large for the model, and could not be kept as a file"), err)
	}
	entry.Shown = &llm.Message{ID: m.ID, Role: m.Role, Parts: parts}
	return entry, nil
}

// offload shrinks parts to about the given number of tokens. Text that is too
// large is saved at path and replaced with a preview. Images that do not fit
// are left out, except the first.
func (w *worker) offload(ctx context.Context, parts []llm.Part, path string, tokens int) ([]llm.Part, error) {
	var texts []string
	var images []llm.Part
	left := 0
	for _, part := range parts {
		switch {
		case part.Kind != llm.ImagePart:
			texts = append(texts, part.Text)
		case len(images) == 0 || window.PartTokens(append(images, part)) <= tokens:
			images = append(images, part)
		default:
			left++
		}
	}
	text := strings.Join(texts, "\n")
	if len(text)/window.BytesPerToken > tokens {
		if err := w.files.WriteInternal(ctx, path, []byte(text), internalJournal{w.log}); err != nil {
			return nil, err
		}
		text = window.Preview(text, path, tokens)
	}
	if left > 0 {
		text += fmt.Sprintf("\n[%d more images were left out to fit the context window.]", left)
	}
	if text == "" {
		return images, nil
	}
	return append(textParts(text), images...), nil
}

// fileName returns id if it is safe as a file name, or else a hash of id.
func fileName(id string) string {
	if isName(id) {
		return id
	}
	return thread.Hash(id)[:24]
}

// fitResult offloads a result that is too large. It skips the file tools, which
// keep to the token budget themselves: otherwise reading an offloaded result
// would offload it again.
func (c *activeCall) fitResult(ctx context.Context, parts []llm.Part) []llm.Part {
	if t := c.worker.tools[c.call.Name]; t != nil && t.kind == fileTool || window.PartTokens(parts) <= c.resultTokens {
		return parts
	}
	fitted, err := c.worker.offload(ctx, parts, gate.ResultsDir+"/"+fileName(c.call.ID), c.resultTokens)
	if err != nil {
		whole := llm.Message{Parts: parts}
		return textParts(window.Excerpt(whole.Text(), fmt.Sprintf("\n[The middle is lost, as it could not be kept in a file: %v]\n", err), c.resultTokens))
	}
	return fitted
}
