package telemetry

import (
	"encoding/json"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

// Every model call repeats its history, so a span records only the last messages.
const (
	maxMessages = 16
	maxText     = 8 << 10
)

// A message and its parts have the JSON form that OpenTelemetry's conventions define.
type message struct {
	Role         llm.Role `json:"role"`
	Parts        []part   `json:"parts"`
	FinishReason string   `json:"finish_reason,omitempty"`
}

type part map[string]any

func requestContent(req *llm.Request) []attribute.KeyValue {
	var messages []message
	for _, m := range req.Messages[max(len(req.Messages)-maxMessages, 0):] {
		messages = append(messages, messageOf(m))
	}
	return []attribute.KeyValue{
		asJSON(semconv.GenAISystemInstructionsKey, []part{{"type": "text", "content": scrub(req.System, maxText)}}),
		asJSON(semconv.GenAIInputMessagesKey, messages),
	}
}

func replyContent(reply *llm.Message) attribute.KeyValue {
	m := messageOf(reply)
	m.FinishReason = finishReason(reply)
	return asJSON(semconv.GenAIOutputMessagesKey, []message{m})
}

func messageOf(m *llm.Message) message {
	if m.Role == llm.Tool {
		return message{Role: m.Role, Parts: []part{{"type": "tool_call_response", "id": m.CallID, "response": scrub(m.Text(), maxText)}}}
	}
	parts := []part{}
	for _, p := range m.Parts {
		if p.Kind != llm.ImagePart {
			parts = append(parts, part{"type": p.Kind, "content": scrub(p.Text, maxText)})
		}
	}
	for _, call := range m.Calls {
		text := scrub(string(call.Args), maxText)
		var args any = text
		if json.Valid([]byte(text)) {
			args = json.RawMessage(text)
		}
		parts = append(parts, part{"type": "tool_call", "id": call.ID, "name": call.Name, "arguments": args})
	}
	return message{Role: m.Role, Parts: parts}
}

func asJSON(key attribute.Key, value any) attribute.KeyValue {
	data, _ := json.Marshal(value) // it holds only strings and valid JSON
	return key.String(string(data))
}

// scrub redacts credentials and then truncates text. In the other order, a
// truncated credential would not be recognised.
func scrub(text string, limit int) string {
	return strings.ToValidUTF8(window.Head(secret.Redact(text), limit), "\uFFFD")
}
