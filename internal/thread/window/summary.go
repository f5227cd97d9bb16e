package window

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/llm"
)

//go:embed summarise.md
var summarisePrompt string

const (
	maxSummaryTokens = 4_000
	minPieceTokens   = 100
)

// Transcript renders messages as Markdown. It omits only image data and reasoning.
func Transcript(messages []*llm.Message) string {
	var text strings.Builder
	for _, m := range messages {
		switch {
		case m.Role != llm.Tool:
			fmt.Fprintf(&text, "## %s\n", m.Role)
		case m.Failed:
			fmt.Fprintf(&text, "## %s failed\n", m.ToolName)
		default:
			fmt.Fprintf(&text, "## %s returned\n", m.ToolName)
		}
		for _, part := range m.Parts {
			switch part.Kind {
			case llm.TextPart:
				text.WriteString(part.Text + "\n")
			case llm.ImagePart:
				fmt.Fprintf(&text, "[%s, %d bytes]\n", part.MediaType, len(part.Data))
			}
		}
		for _, call := range m.Calls {
			fmt.Fprintf(&text, "Called %s with %s\n", call.Name, call.Args)
		}
		text.WriteString("\n")
	}
	return text.String()
}

// Summarise condenses a transcript of any length, in pieces that fit the window.
func (b Budget) Summarise(ctx context.Context, transcript string, ask func(context.Context, *llm.Request) (*llm.Message, error)) (string, error) {
	size := min(b.Available()/8, maxSummaryTokens)
	system := fmt.Sprintf("%s\nUse at most %d words.", summarisePrompt, size/2)
	piece := max((b.Window-b.Output-size-len(system)/BytesPerToken)*4/5, minPieceTokens)

	notes := ""
	for transcript != "" {
		part := Head(transcript, piece*BytesPerToken)
		question := "# Notes so far\n\n" + notes + "\n\n# Transcript\n\n" + part
		reply, err := ask(ctx, &llm.Request{System: system, Messages: []*llm.Message{{ID: "note-summarise", Role: llm.User, Parts: []llm.Part{llm.Text(question)}}}})
		if errors.Is(err, llm.ErrContextOverflow) && piece/2 >= minPieceTokens {
			piece /= 2
			continue
		}
		if err != nil {
			return "", fmt.Errorf("summarising the conversation: %w", err)
		}
		if text := strings.TrimSpace(reply.Text()); text != "" {
			notes = text
		} else {
			// The model returned no summary. Keep the raw text, so that the agent does not
			// lose all of it.
			notes += "\n" + part
		}
		notes = Excerpt(notes, "\n[…]\n", size)
		transcript = transcript[len(part):]
	}
	return notes, nil
}
