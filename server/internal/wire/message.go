package wire

import (
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

type message struct {
	Type     string  `json:"type"`
	ID       string  `json:"id"`
	Name     *string `json:"name"`
	Content  any     `json:"content"`
	Kwargs   kwargs  `json:"additional_kwargs"`
	Metadata struct {
		FinishReason llm.Stop `json:"finish_reason,omitempty"`
	} `json:"response_metadata"`
}

type kwargs struct {
	Note    bool            `json:"note,omitempty"`
	Verdict *policy.Verdict `json:"verdict,omitempty"`
	// Reasoning is kept out of the content, which many clients expect to be a string.
	Reasoning string `json:"reasoning_content,omitempty"`
}

type aiMessage struct {
	message
	Calls   []ToolCall `json:"tool_calls"`
	Invalid []ToolCall `json:"invalid_tool_calls"`
	Usage   *Usage     `json:"usage_metadata"`
}

type toolMessage struct {
	message
	CallID   string `json:"tool_call_id"`
	Status   string `json:"status"`
	Artifact any    `json:"artifact"`
}

type chunk struct {
	aiMessage
	Pieces   []callPiece `json:"tool_call_chunks"`
	Position *string     `json:"chunk_position"`
}

type callPiece struct {
	Type  string  `json:"type"`
	Index int     `json:"index"`
	ID    *string `json:"id"`
	Name  *string `json:"name"`
	Args  string  `json:"args"`
}

// A ToolCall is a call in a message, or a content block that holds one.
type ToolCall struct {
	Type string          `json:"type"`
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// Call translates a tool call.
func Call(call llm.ToolCall) ToolCall { return ToolCall{"tool_call", call.ID, call.Name, call.Args} }

// Usage counts the tokens of a reply.
type Usage struct {
	Input   int `json:"input_tokens"`
	Output  int `json:"output_tokens"`
	Total   int `json:"total_tokens"`
	Details struct {
		Read  int `json:"cache_read"`
		Write int `json:"cache_creation"`
	} `json:"input_token_details,omitzero"`
}

// UsageOf translates token usage. It returns nil for zero usage.
func UsageOf(count llm.Usage) *Usage {
	if count == (llm.Usage{}) {
		return nil
	}
	usage := &Usage{Input: count.Input, Output: count.Output, Total: count.Total()}
	usage.Details.Read, usage.Details.Write = count.CacheRead, count.CacheWrite
	return usage
}

// Message encodes a message. For a tool message, verdict is the verdict on its call. It may be nil.
func Message(m *llm.Message, verdict *policy.Verdict) json.RawMessage {
	switch m.Role {
	case llm.Assistant:
		reply := aiMessage{message: common("ai", m), Calls: []ToolCall{}, Invalid: []ToolCall{}, Usage: UsageOf(m.Usage)}
		for _, call := range m.Calls {
			reply.Calls = append(reply.Calls, Call(call))
		}
		return JSON(reply)
	case llm.Tool:
		result := toolMessage{message: common("tool", m), CallID: m.CallID, Status: "success"}
		result.Name, result.Kwargs.Verdict = OrNull(m.ToolName), verdict
		if m.Failed {
			result.Status = "error"
		}
		return JSON(result)
	default:
		human := common("human", m)
		if paddock.IsNote(m) { // otherwise front ends would show it as the user's own words
			human.Type, human.Kwargs.Note = "system", true
		}
		return JSON(human)
	}
}

func common(kind string, m *llm.Message) message {
	encoded := message{Type: kind, ID: m.ID, Content: content(m)}
	encoded.Kwargs.Reasoning, encoded.Metadata.FinishReason = Reasoning(m), m.Stop
	return encoded
}

// Reasoning returns a message's reasoning, joined.
func Reasoning(m *llm.Message) (text string) {
	for _, part := range m.Parts {
		if part.Kind == llm.ReasoningPart {
			text += part.Text
		}
	}
	return text
}

func content(m *llm.Message) any {
	if !slices.ContainsFunc(m.Parts, func(part llm.Part) bool { return part.Kind == llm.ImagePart }) {
		return m.Text()
	}
	var blocks []Object
	for _, part := range m.Parts {
		switch part.Kind {
		case llm.TextPart:
			blocks = append(blocks, Object{"type": "text", "text": part.Text})
		case llm.ImagePart:
			url := "data:" + part.MediaType + ";base64," + base64.StdEncoding.EncodeToString(part.Data)
			blocks = append(blocks, Object{"type": "image_url", "image_url": Object{"url": url}})
		}
	}
	return blocks
}

func newChunk(id string) chunk {
	return chunk{
		aiMessage: aiMessage{message: message{Type: "AIMessageChunk", ID: id, Content: ""}, Calls: []ToolCall{}, Invalid: []ToolCall{}},
		Pieces:    []callPiece{},
	}
}

// Chunk encodes a piece of a reply.
func Chunk(id string, delta *llm.Delta) json.RawMessage {
	piece := newChunk(id)
	piece.Content, piece.Kwargs.Reasoning = delta.Text, delta.Reasoning
	if call := delta.Call; call != nil {
		piece.Pieces = []callPiece{{"tool_call_chunk", call.Index, OrNull(call.ID), OrNull(call.Name), call.Args}}
		if call.Name != "" { // for clients that look at chunks without joining them
			piece.Calls = []ToolCall{Call(CallSoFar(call, []byte(call.Args)))}
		}
	}
	return JSON(piece)
}

// CallSoFar returns the call that the delta first began. Its arguments are {} until args
// is complete JSON.
func CallSoFar(first *llm.CallDelta, args []byte) llm.ToolCall {
	if !json.Valid(args) {
		args = []byte("{}")
	}
	return llm.ToolCall{ID: first.ID, Name: first.Name, Args: args}
}

// LastChunk encodes the empty piece that closes a streamed reply.
func LastChunk(m *llm.Message) json.RawMessage {
	piece := newChunk(m.ID)
	piece.Usage, piece.Metadata.FinishReason, piece.Position = UsageOf(m.Usage), m.Stop, new("last")
	return JSON(piece)
}
