package claudeapi

import (
	"cmp"
	"strings"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/llm"
)

type object = provider.Object

// Encode returns a turn's content blocks, without brackets.
func (*Format) Encode(turn provider.Turn) provider.Fragment {
	blocks := make([]any, len(turn.Blocks))
	for i, b := range turn.Blocks {
		switch {
		case b.Text != "":
			blocks[i] = object{"type": "text", "text": b.Text}
		case b.Image != nil:
			blocks[i] = object{"type": "image", "source": object{"type": "base64", "media_type": b.Image.MediaType, "data": b.Image.Base64}}
		case b.Call != nil:
			blocks[i] = object{"type": "tool_use", "id": provider.CallID(b.Call.ID), "name": b.Call.Name, "input": b.Call.Args}
		default:
			blocks[i] = b.Raw
		}
	}
	if turn.Role == llm.Tool {
		result := object{"type": "tool_result", "tool_use_id": provider.CallID(turn.CallID), "content": blocks}
		if turn.Failed {
			result["is_error"] = true
		}
		blocks = []any{result}
	}
	return provider.Fragment{JSON: provider.JSON(blocks...)}
}

var (
	openUser      = []byte(`{"role":"user","content":[`)
	openAssistant = []byte(`{"role":"assistant","content":[`)
	closeMessage  = []byte(`]}`)
	closeCached   = []byte(`,"cache_control":{"type":"ephemeral"}}`)
)

// Body builds a request, with breakpoints for the prompt cache.
func (f *Format) Body(req *llm.Request, history []*provider.Fragment, refused provider.Omit) ([]byte, error) {
	body, err := provider.NewBody(f.fields(req, refused), "messages", len(history))
	if err != nil {
		return nil, err
	}
	// One cache breakpoint ends this request. Another marks where the previous
	// request ended, because the API looks back only 20 blocks for a hit.
	previousEnd := -1
	for i, fragment := range history {
		if fragment.Role == llm.Assistant {
			previousEnd = i - 1
		}
	}
	for i, fragment := range history {
		// All results and user messages between two replies form one message.
		last := i == len(history)-1
		if fragment.Role == llm.Assistant {
			body.Next(openAssistant)
		} else if i == 0 || history[i-1].Role == llm.Assistant {
			body.Next(openUser)
		}
		if last || i == previousEnd {
			body.Next(fragment.JSON[:len(fragment.JSON)-1], closeCached)
		} else {
			body.Next(fragment.JSON)
		}
		if last || fragment.Role == llm.Assistant || history[i+1].Role == llm.Assistant {
			body.Add(closeMessage)
		}
	}
	return body.Bytes(), nil
}

func (f *Format) fields(req *llm.Request, refused provider.Omit) object {
	maxOutput := min(cmp.Or(req.MaxOutput, f.MaxOutput), f.MaxOutput)
	fields := object{"max_tokens": maxOutput, "stream": true}
	if f.Model != "" {
		fields["model"] = f.Model
	} else {
		fields["anthropic_version"] = Version
	}
	if f.Effort != "" {
		fields["output_config"] = object{"effort": f.Effort}
	}
	if thinking := Thinking(f.Effort, f.ThinkingBudget, maxOutput, refused); thinking != nil {
		fields["thinking"] = thinking
	}

	// Tools and the system prompt have breakpoints of their own, which other threads hit too.
	cached := object{"type": "ephemeral"}
	if strings.TrimSpace(req.System) != "" {
		fields["system"] = []object{{"type": "text", "text": req.System, "cache_control": cached}}
	}
	if len(req.Tools) > 0 {
		tools := make([]object, len(req.Tools))
		for i, tool := range req.Tools {
			tools[i] = object{"name": tool.Name, "description": tool.Description, "input_schema": provider.Schema(tool.Schema)}
		}
		tools[len(tools)-1]["cache_control"] = cached
		fields["tools"] = tools
	}
	return fields
}

// Thinking returns the "thinking" field of a request, or nil to leave thinking off.
func Thinking(effort string, budget, maxOutput int, refused provider.Omit) provider.Object {
	switch {
	// With a budget, the API may require the thinking blocks of the current turn.
	// A request that omits them must therefore leave thinking off.
	case budget > 0 && budget < maxOutput && refused&provider.OmitReasoning == 0:
		return object{"type": "enabled", "budget_tokens": budget}
	case budget == 0 && effort != "":
		return object{"type": "adaptive", "display": "summarized"}
	}
	return nil
}
