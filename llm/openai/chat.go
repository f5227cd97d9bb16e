package openai

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/llm"
)

// chat is the wire format of Chat Completions.
type chat struct{ *client }

// Encode returns a complete JSON message. For a user turn it returns only the
// escaped text, without quotes, so that Body can join consecutive turns. Extra holds the
// images, or for a reply the field that Body may add to it.
func (c chat) Encode(turn provider.Turn) provider.Fragment {
	if turn.Role == llm.Assistant {
		message := assistantMessage(turn)
		fragment := provider.Fragment{JSON: provider.JSON(message)}
		if message["reasoning_content"] == nil && c.isDeepSeek() {
			fragment.Extra = blankReasoning
		}
		return fragment
	}
	text, images := split(turn)
	parts := make([]object, len(images))
	for i, image := range images {
		parts[i] = object{"type": "image_url", "image_url": object{"url": image.URL()}}
	}
	fragment := provider.Fragment{Extra: provider.JSON(parts...)}
	if turn.Role == llm.Tool {
		fragment.JSON = provider.JSON(object{"role": "tool", "tool_call_id": chatCallID(turn.CallID), "content": text})
	} else {
		quoted := provider.JSON(text)
		fragment.JSON = quoted[1 : len(quoted)-1]
	}
	return fragment
}

// blankReasoning ends a reply that had no reasoning. DeepSeek requires the field on every
// reply, and has been seen to treat an empty string as missing.
var blankReasoning = []byte(`,"reasoning_content":" "}`)

func (c chat) isDeepSeek() bool {
	return strings.Contains(strings.ToLower(c.cfg.Model+" "+c.cfg.BaseURL), "deepseek")
}

func assistantMessage(turn provider.Turn) object {
	message := object{"role": "assistant"}
	var text strings.Builder
	var calls []object
	for _, b := range turn.Blocks {
		text.WriteString(b.Text)
		if b.Call != nil {
			call := object{"id": chatCallID(b.Call.ID), "type": "function", "function": object{"name": b.Call.Name, "arguments": string(b.Call.Args)}}
			if b.Raw != nil {
				call["extra_content"] = b.Raw
			}
			calls = append(calls, call)
		} else if b.Text == "" {
			for name, value := range gjson.ParseBytes(b.Raw).Map() {
				if name == "content" { // the <think> element, which comes before the text
					text.WriteString(value.Str)
				} else {
					message[name] = json.RawMessage(value.Raw)
				}
			}
		}
	}
	message["content"] = text.String() // some chat templates fail on null content
	if calls != nil {
		message["tool_calls"] = calls
	}
	return message
}

// chatCallID keeps an ID such as "functions.ls:0", whose form some models depend on.
func chatCallID(id string) string {
	if id != "" && len(id) <= 40 {
		return id
	}
	return provider.CallID(id)
}

func (c chat) Body(req *llm.Request, history []*provider.Fragment, refused provider.Omit) ([]byte, error) {
	fields := c.fields()
	fields["stream_options"] = object{"include_usage": true}
	// OpenRouter caches a prompt for Claude only on request.
	if strings.HasPrefix(c.cfg.Model, "anthropic/") && refused&provider.OmitCacheControl == 0 {
		fields["cache_control"] = object{"type": "ephemeral"}
	}
	if c.cfg.Effort != "" {
		fields["reasoning_effort"] = c.cfg.Effort
	}
	if limit := c.maxOutput(req); limit > 0 && c.family.reasons {
		fields["max_completion_tokens"] = limit
	} else if limit > 0 {
		fields["max_tokens"] = limit // the only name that every other server accepts
	}
	if len(req.Tools) > 0 {
		tools := make([]object, len(req.Tools))
		for i, tool := range req.Tools {
			tools[i] = object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": provider.Schema(tool.Schema)}}
		}
		fields["tools"] = tools
	}
	body, err := provider.NewBody(fields, "messages", len(history))
	if err != nil {
		return nil, err
	}
	if req.System != "" {
		body.Next(provider.JSON(object{"role": "system", "content": req.System}))
	}
	// Chat templates allow one user message between replies, and only a user
	// message can hold images. That message therefore follows the tool results.
	var texts, images [][]byte
	for i, fragment := range history {
		switch {
		case fragment.Role == llm.User:
			texts = append(texts, fragment.JSON)
		case fragment.Role == llm.Assistant && fragment.Extra != nil && refused&provider.OmitBlankReasoning == 0:
			body.Next(fragment.JSON[:len(fragment.JSON)-1], fragment.Extra)
		default:
			body.Next(fragment.JSON)
		}
		if fragment.Role != llm.Assistant && len(fragment.Extra) > 0 {
			images = append(images, fragment.Extra)
		}
		if i == len(history)-1 || history[i+1].Role == llm.Assistant {
			addUser(body, texts, images)
			texts, images = texts[:0], images[:0]
		}
	}
	return body.Bytes(), nil
}

func addUser(body *provider.Body, texts, images [][]byte) {
	if len(texts)+len(images) == 0 {
		return
	}
	text := []byte("The images from the tool results above:")
	if len(texts) > 0 {
		text = bytes.Join(texts, []byte(`\n\n`))
	}
	if len(images) == 0 {
		body.Next([]byte(`{"role":"user","content":"`), text, []byte(`"}`))
		return
	}
	body.Next([]byte(`{"role":"user","content":[{"type":"text","text":"`), text, []byte(`"}`))
	for _, image := range images {
		body.Next(image)
	}
	body.Add([]byte(`]}`))
}
