package llm

import (
	"encoding/json"
	"strings"
)

// Role says who wrote a message.
type Role string

// The roles. The system prompt is not a message: see [Request].
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// A Message is one turn of a conversation. Once it is part of a thread it is
// shared between goroutines and must not be changed.
type Message struct {
	ID    string `json:"id,omitempty"`
	Role  Role   `json:"role"`
	Parts []Part `json:"parts,omitempty"`

	// Calls, Stop, Usage and Native belong to assistant messages.
	Calls  []ToolCall `json:"calls,omitempty"`
	Stop   Stop       `json:"stop,omitempty"`
	Usage  Usage      `json:"usage,omitzero"`
	Native *Native    `json:"native,omitempty"`

	// Model names the model that wrote a reply or a summary, and Cost is what that
	// cost in dollars, or nil if it is unknown. The agent sets both from the model's
	// [Info], unless the model has set them.
	Model string   `json:"model,omitempty"`
	Cost  *float64 `json:"cost,omitempty"`

	// CallID, ToolName and Failed belong to tool messages.
	CallID   string `json:"call_id,omitempty"`
	ToolName string `json:"tool,omitempty"`
	Failed   bool   `json:"failed,omitempty"`
}

// Text returns the message's text parts, joined.
func (m *Message) Text() string {
	if len(m.Parts) == 1 && m.Parts[0].Kind == TextPart {
		return m.Parts[0].Text
	}
	var text strings.Builder
	for _, part := range m.Parts {
		if part.Kind == TextPart {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}

// PartKind says which fields of a [Part] are set.
type PartKind string

// The kinds of part.
const (
	TextPart      PartKind = "text"
	ReasoningPart PartKind = "reasoning" // for people to read; providers get it back from [Native]
	ImagePart     PartKind = "image"
)

// A Part is a piece of a message's content.
type Part struct {
	Kind      PartKind `json:"kind"`
	Text      string   `json:"text,omitempty"`
	MediaType string   `json:"media_type,omitempty"`
	Data      []byte   `json:"data,omitempty"`
}

// Text returns a text part.
func Text(text string) Part { return Part{Kind: TextPart, Text: text} }

// Image returns an image part. The media type is one such as "image/png".
func Image(mediaType string, data []byte) Part {
	return Part{Kind: ImagePart, MediaType: mediaType, Data: data}
}

// A ToolCall is a model's request to run a tool.
type ToolCall struct {
	// ID pairs the call with its result. The agent replaces one that is empty
	// or already used in the thread.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Args is always a JSON object, so that the history stays valid.
	Args json.RawMessage `json:"args"`
	// Malformed says why the call must not run, as when its arguments were
	// truncated. The model gets this text as the call's result.
	Malformed string `json:"malformed,omitempty"`
}

// Stop says why a reply ended early. It is empty for a complete reply.
type Stop string

// The reasons for which a reply ends early.
const (
	StopLength    Stop = "length"
	StopRefusal   Stop = "refusal"
	StopCancelled Stop = "cancelled"
)

// Native holds fields that a provider wants back unchanged, such as signed
// reasoning. It is stored with the message, and a model ignores the fields of
// other providers.
type Native struct {
	Provider string          `json:"provider"`
	Data     json.RawMessage `json:"data"`
}

// Usage counts tokens. Input includes the two cache counts.
type Usage struct {
	Input      int `json:"input,omitempty"`
	Output     int `json:"output,omitempty"`
	CacheRead  int `json:"cache_read,omitempty"`
	CacheWrite int `json:"cache_write,omitempty"`
}

// Add returns the sum of two counts.
func (u Usage) Add(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite}
}

// Total returns input and output tokens together.
func (u Usage) Total() int { return u.Input + u.Output }
