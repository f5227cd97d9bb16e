package providertest

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/llm"
)

func anthropicDialect() dialect {
	return dialect{base: "", path: "/v1/messages", decode: (*exchange).decodeAnthropic, stream: (*exchange).streamAnthropic, overflow: func(tokens, window int) string {
		return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window)
	}}
}

func (x *exchange) decodeAnthropic(body gjson.Result) {
	x.req.MaxOutput = int(body.Get("max_tokens").Int())
	x.require(x.req.MaxOutput > 0, "max_tokens is required")
	if budget := body.Get("thinking.budget_tokens"); budget.Exists() {
		x.require(budget.Int() >= 1024 && int(budget.Int()) < x.req.MaxOutput, "budget_tokens must be at least 1024 and below max_tokens")
	}
	for _, field := range []string{"temperature", "top_p", "top_k"} {
		x.require(!body.Get(field).Exists(), "%s: Extra inputs are not permitted", field)
	}
	breakpoints := len(body.Get("[system,tools,messages.#.content].@flatten:{\"deep\":true}.#.cache_control").Array())
	x.require(breakpoints <= 4, "at most 4 blocks may have cache_control; found %d", breakpoints)
	for _, block := range body.Get("system").Array() {
		x.req.System += x.anthropicPart(block).Text
	}
	for _, tool := range body.Get("tools").Array() {
		x.addTool(tool, "input_schema")
	}
	previous := "assistant"
	for i, message := range body.Get("messages").Array() {
		role, blocks := message.Get("role").Str, message.Get("content").Array()
		x.require(role != previous && (role == "user" || role == "assistant"), "messages.%d: roles must alternate, from the user", i)
		x.require(len(blocks) > 0, "messages.%d: content must not be empty", i)
		if previous = role; role == "assistant" {
			x.decodeAnthropicReply(i, blocks)
			continue
		}
		for _, block := range blocks {
			if block.Get("type").Str != "tool_result" {
				x.add(&llm.Message{Role: llm.User, Parts: []llm.Part{x.anthropicPart(block)}})
				continue
			}
			result := x.add(&llm.Message{Role: llm.Tool, CallID: block.Get("tool_use_id").Str, Failed: block.Get("is_error").Bool()})
			for _, inner := range block.Get("content").Array() {
				result.Parts = append(result.Parts, x.anthropicPart(inner))
			}
			x.require(!result.Failed || len(result.Parts) > 0, "messages.%d: content cannot be empty if is_error is true", i)
		}
	}
}

func (x *exchange) decodeAnthropicReply(i int, blocks []gjson.Result) {
	reply := &llm.Message{Role: llm.Assistant}
	for j, block := range blocks {
		switch kind := block.Get("type").Str; kind {
		case "tool_use":
			id := block.Get("id").Str
			x.require(isName(id, 256), "messages.%d: tool_use id %q must match ^[a-zA-Z0-9_-]+$", i, id)
			x.addCall(reply, id, block.Get("name").Str, block.Get("input").Raw)
		case "thinking", "redacted_thinking":
			x.require(j < len(blocks)-1, "messages.%d: the final block cannot be thinking", i)
			x.require(!block.Get("cache_control").Exists(), "messages.%d: thinking cannot have cache_control", i)
			if block.Get("signature").Str+block.Get("data").Str != x.signThinking(block.Get("thinking").Str) {
				x.stale = fmt.Sprintf("messages.%d.content.%d: Invalid `signature` in `%s` block. The block is bound to a different conversation.", i, j, kind)
			}
			reply.Parts = append(reply.Parts, llm.Part{Kind: llm.ReasoningPart, Text: block.Get("thinking").Str})
		default:
			reply.Parts = append(reply.Parts, x.anthropicPart(block))
		}
	}
	x.add(reply)
}

func (x *exchange) anthropicPart(block gjson.Result) llm.Part {
	if block.Get("type").Str == "image" {
		return x.image(block.Get("source.media_type").Str, block.Get("source.data").Str)
	}
	text := block.Get("text").Str
	x.require(block.Get("type").Str == "text" && strings.TrimSpace(text) != "", "text blocks must hold more than white space: %s", block.Raw)
	return llm.Text(text)
}

// signThinking signs thinking together with the history decoded so far.
func (x *exchange) signThinking(thinking string) string {
	var prefix strings.Builder
	for _, message := range x.req.Messages {
		fmt.Fprintln(&prefix, message.Role, message.Text(), len(message.Parts), len(message.Calls))
	}
	return sign(x.req.System + prefix.String() + thinking)
}

func (x *exchange) streamAnthropic(reply *llm.Message) {
	cached := reply.Usage.Input / 2
	usage := func(output int) object {
		return withNulls(object{
			"input_tokens": reply.Usage.Input - cached, "cache_read_input_tokens": cached, "cache_creation_input_tokens": 0, "output_tokens": output,
		}, "output_tokens_details", "server_tool_use")
	}
	x.send("message_start", object{"message": withNulls(object{
		"type": "message", "id": fmt.Sprint("msg_", x.number), "model": x.model, "role": "assistant", "content": []any{},
		"usage": withNulls(usage(1), "cache_creation", "inference_geo", "service_tier", "speed"),
	}, "container", "diagnostics", "stop_details", "stop_reason", "stop_sequence")})
	x.send("ping", object{})
	index := 0
	block := func(start object, deltaType, field, content string, more ...object) {
		x.send("content_block_start", object{"index": index, "content_block": start})
		for _, piece := range halves(content) {
			x.send("content_block_delta", object{"index": index, "delta": object{"type": deltaType, field: piece}})
		}
		for _, delta := range more {
			x.send("content_block_delta", object{"index": index, "delta": delta})
		}
		x.send("content_block_stop", object{"index": index})
		index++
	}
	if x.cfg.Thinking {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", Thought,
			object{"type": "signature_delta", "signature": x.signThinking(Thought)})
		block(object{"type": "redacted_thinking", "data": x.signThinking("")}, "", "", "")
	}
	if text := reply.Text(); text != "" {
		block(object{"type": "text", "text": "", "citations": nil}, "text_delta", "text", text)
	}
	reason := "end_turn"
	for _, call := range reply.Calls {
		start := object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}, "caller": object{"type": "direct"}}
		block(start, "input_json_delta", "partial_json", string(call.Args))
		reason = "tool_use"
	}
	switch reply.Stop {
	case llm.StopLength:
		reason = "max_tokens"
	case llm.StopRefusal:
		reason = "refusal"
	}
	x.send("message_delta", object{
		"delta": withNulls(object{"stop_reason": reason}, "container", "stop_details", "stop_sequence"), "usage": usage(reply.Usage.Output),
	})
	x.send("message_stop", object{})
}
