// Package window fits a conversation into a model's context window: it
// estimates sizes, shortens what is too large and summarises what is old.
package window

import (
	"cmp"

	"github.com/paddock/paddock/llm"
)

const (
	// BytesPerToken overestimates the tokens in prose, and is about right for code.
	BytesPerToken = 3

	// assumedWindow is used for a model whose window is unknown, until an overflow
	// shows the real size.
	assumedWindow = 128_000
	assumedOutput = 16_000

	messageOverhead = 6
	imageTokens     = 1_600

	maxResultTokens = 20_000
	minResultTokens = 80
	maxPromptTokens = 50_000
)

// Tokens estimates the size of a message.
func Tokens(m *llm.Message) int {
	bytes := 0
	for _, call := range m.Calls {
		bytes += len(call.ID) + len(call.Name) + len(call.Args)
	}
	return messageOverhead + (bytes+len(m.CallID))/BytesPerToken + PartTokens(m.Parts)
}

// PartTokens estimates the size of a message's content.
func PartTokens(parts []llm.Part) int {
	tokens := 0
	for _, part := range parts {
		if part.Kind == llm.ImagePart {
			tokens += imageTokens
		}
		tokens += len(part.Text) / BytesPerToken
	}
	return tokens
}

// ToolTokens estimates the size of tool definitions.
func ToolTokens(tools []llm.ToolSpec) int {
	tokens := 0
	for _, spec := range tools {
		tokens += messageOverhead + (len(spec.Name)+len(spec.Description)+len(spec.Schema))/BytesPerToken
	}
	return tokens
}

// A Budget divides up a context window. Its fields count tokens.
type Budget struct {
	Window int
	// Output is kept free for the reply.
	Output int
	// Fixed is taken by the system prompt and the tools.
	Fixed int
}

// For returns the budget for a model. If learned is not zero, it is the window
// size that an overflow showed, and it caps the size that the model declares.
func For(model llm.Info, learned, fixed int) Budget {
	size := cmp.Or(model.ContextWindow, assumedWindow)
	if learned > 0 {
		size = min(size, learned)
	}
	output := min(cmp.Or(model.MaxOutput, assumedOutput), size/4)
	if model.MaxInput > 0 {
		size = min(size, model.MaxInput+output)
	}
	return Budget{Window: size, Output: output, Fixed: fixed}
}

// Available returns the tokens that are left for messages.
func (b Budget) Available() int { return b.Window - b.Output - b.Fixed }

// NeedsCompaction reports whether a request of this size calls for compaction.
func (b Budget) NeedsCompaction(tokens int) bool { return tokens > b.Fixed+b.Available()*85/100 }

// Result returns the token limit for each result of a turn with the given number
// of calls. The results together leave space for the rest of the conversation.
func (b Budget) Result(calls int) int {
	return min(max(b.Available()*2/5/calls, minResultTokens), maxResultTokens)
}

// Prompt returns the token limit for one message from a person.
func (b Budget) Prompt() int { return min(b.Available()/2, maxPromptTokens) }

// Memory returns the byte limit for the memory files together, which is a quarter of the window.
func (b Budget) Memory() int { return b.Window / 4 * BytesPerToken }

// Nested returns the byte limit for the folder instructions that each call of a
// turn may add. The instructions are added again after a compaction, so they
// must be too small to cause another compaction.
func (b Budget) Nested(calls int) int { return max(b.Available(), 0) / max(8, 4*calls) * BytesPerToken }

// Cut returns how many of the oldest messages a summary should replace. It
// never separates a call from its results, and always takes at least one message.
func (b Budget) Cut(view []*llm.Message) int {
	cut, tokens := len(view), 0
	for i := len(view) - 1; i > 0; i-- {
		tokens += Tokens(view[i])
		if view[i].Role == llm.Tool {
			continue
		}
		// The model has not read the newest messages yet, so they get a larger allowance.
		allowance := b.Available() / 8
		if cut == len(view) {
			allowance = b.Available() / 2
		}
		if tokens > allowance {
			break
		}
		cut = i
	}
	return cut
}
