package providertest

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/llm"
)

func chatDialect() dialect {
	return dialect{base: "/v1", path: "/v1/chat/completions", decode: (*exchange).decodeChat, stream: (*exchange).streamChat, overflow: func(tokens, window int) string {
		return fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens)
	}}
}

// decodeChat also enforces the order of turns that the stricter chat templates demand.
func (x *exchange) decodeChat(body gjson.Result) {
	x.req.MaxOutput = int(body.Get("max_tokens").Int() + body.Get("max_completion_tokens").Int())
	x.require(body.Get("tools").Raw != "[]", "tools must not be an empty list")
	for _, tool := range body.Get("tools").Array() {
		x.addTool(tool.Get("function"), "parameters")
	}
	for i, message := range body.Get("messages").Array() {
		role, content := llm.Role(message.Get("role").Str), message.Get("content")
		x.require(role == llm.Tool || role != x.last().Role, "messages[%d]: roles must alternate", i)
		switch role {
		case "system":
			x.require(i == 0, "messages[%d]: the system message must come first", i)
			x.req.System = content.Str
		case llm.User:
			x.add(&llm.Message{Role: role, Parts: x.content(content, "text", "image_url", "image_url.url")})
		case llm.Tool:
			x.require(content.Str != "", "messages[%d]: a result must be text", i)
			x.add(&llm.Message{Role: role, CallID: message.Get("tool_call_id").Str, Parts: []llm.Part{llm.Text(content.Str)}, Failed: strings.HasPrefix(content.Str, "Error")})
		case llm.Assistant:
			x.require(len(x.req.Messages) > 0, "the conversation must begin with the user")
			x.decodeChatReply(i, message)
		default:
			x.require(false, "messages[%d]: unknown role %q", i, role)
		}
	}
}

func (x *exchange) decodeChatReply(i int, message gjson.Result) {
	text, calls, reasoning := message.Get("content").Str, message.Get("tool_calls"), message.Get("reasoning_content").Str
	x.require(calls.Raw != "[]" && (text != "" || calls.Exists()), "messages[%d]: a reply needs content or calls", i)
	x.require(x.cfg.Thinking || reasoning == "", "messages[%d]: reasoning_content is unsupported", i)
	reply := x.add(&llm.Message{Role: llm.Assistant})
	if reasoning != "" {
		reply.Parts = append(reply.Parts, llm.Part{Kind: llm.ReasoningPart, Text: reasoning})
	}
	if text != "" {
		reply.Parts = append(reply.Parts, llm.Text(text))
	}
	for _, call := range calls.Array() {
		id := call.Get("id").Str
		x.require(id != "" && len(id) <= 40 && call.Get("type").Str == "function", "messages[%d]: call %q needs a type and an ID of 1 to 40 characters", i, id)
		if x.addCall(reply, id, call.Get("function.name").Str, call.Get("function.arguments").Str) && x.cfg.Thinking {
			x.require(reasoning == Thought && call.Get("extra_content.signature").Str == sign(id), "messages[%d]: reasoning must be passed back", i)
		}
	}
}

func (x *exchange) streamChat(reply *llm.Message) {
	send := func(choices []object, usage any) {
		x.send("", object{"object": "chat.completion.chunk", "id": fmt.Sprint("chatcmpl-", x.number), "created": 1, "model": x.model, "choices": choices, "usage": usage})
	}
	chunk := func(delta object, reason any) {
		send([]object{{"index": 0, "delta": delta, "finish_reason": reason}}, nil)
	}
	chunk(object{"role": "assistant", "content": nil}, nil)
	if x.cfg.Thinking {
		for _, piece := range halves(Thought) {
			chunk(object{"reasoning_content": piece}, nil)
		}
	}
	for _, piece := range halves(reply.Text()) {
		chunk(object{"content": piece}, nil)
	}
	reason := "stop"
	for i, call := range reply.Calls {
		start := object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}
		if x.cfg.Thinking {
			start["extra_content"] = object{"signature": sign(call.ID)}
		}
		chunk(object{"tool_calls": []object{start}}, nil)
		for _, piece := range halves(string(call.Args)) {
			chunk(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
		reason = "tool_calls"
	}
	switch reply.Stop {
	case llm.StopLength:
		reason = "length"
	case llm.StopRefusal:
		reason = "content_filter"
	}
	chunk(object{}, reason)
	send([]object{}, object{
		"prompt_tokens": reply.Usage.Input, "completion_tokens": reply.Usage.Output, "total_tokens": reply.Usage.Total(),
		"prompt_tokens_details": object{"cached_tokens": reply.Usage.Input / 2},
	})
	fmt.Fprint(x.w, "data: [DONE]\n\n")
}
