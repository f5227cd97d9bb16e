package providertest

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/llm"
)

func responsesDialect() dialect {
	return dialect{base: "/v1", path: "/v1/responses", decode: (*exchange).decodeResponses, stream: (*exchange).streamResponses, overflow: func(int, int) string {
		return "Your input exceeds the context window of this model. Please adjust your input and try again."
	}}
}

func (x *exchange) decodeResponses(body gjson.Result) {
	x.req.System, x.req.MaxOutput = body.Get("instructions").Str, int(body.Get("max_output_tokens").Int())
	x.require(x.req.MaxOutput == 0 || x.req.MaxOutput >= 16, "max_output_tokens must be at least 16")
	x.require(body.Get("store").Type == gjson.False, "this server stores nothing, so store must be false")
	x.require(!x.cfg.Thinking || body.Get("include.0").Str == "reasoning.encrypted_content", "reasoning was not asked for")
	for _, tool := range body.Get("tools").Array() {
		x.require(tool.Get("type").Str == "function" && tool.Get("strict").Type == gjson.False, "a tool must be a function, and not strict")
		x.addTool(tool, "parameters")
	}
	reply := func() *llm.Message {
		if x.last().Role == llm.Assistant {
			return x.last()
		}
		return x.add(&llm.Message{Role: llm.Assistant})
	}
	items := body.Get("input").Array()
	for i, item := range items {
		switch id := item.Get("call_id").Str; cmp.Or(item.Get("role").Str, item.Get("type").Str) {
		case "user":
			x.add(&llm.Message{Role: llm.User, Parts: x.content(item.Get("content"), "input_text", "input_image", "image_url")})
		case "assistant":
			message := reply()
			message.Parts = append(message.Parts, x.content(item.Get("content"), "output_text", "none", "")...)
		case "function_call":
			x.require(isName(id, 64), "input[%d]: call_id %q must be 1 to 64 plain characters", i, id)
			x.addCall(reply(), id, item.Get("name").Str, item.Get("arguments").Str)
		case "function_call_output":
			x.require(item.Get("output").Exists(), "input[%d]: output is required", i)
			result := x.add(&llm.Message{Role: llm.Tool, CallID: id, Parts: x.content(item.Get("output"), "input_text", "input_image", "image_url")})
			result.Failed = strings.HasPrefix(result.Text(), "Error")
		case "reasoning":
			x.require(item.Get("encrypted_content").Exists(), "input[%d]: items are not persisted when store is false", i)
			x.require(item.Get("summary").IsArray(), "input[%d]: summary is required", i)
			x.require(i+1 < len(items) && items[i+1].Get("role").Str != "user", "input[%d]: reasoning lacks its required following item", i)
			if item.Get("encrypted_content").Str != sign(x.cfg.Key) {
				x.stale = "The encrypted content could not be verified."
			}
			message := reply()
			message.Parts = append(message.Parts, llm.Part{Kind: llm.ReasoningPart, Text: item.Get("summary.0.text").Str})
		default:
			x.require(false, "input[%d] is of no known kind: %s", i, item.Raw)
		}
	}
}

func (x *exchange) streamResponses(reply *llm.Message) {
	sequence := 0
	send := func(kind string, fields object) {
		fields["sequence_number"] = sequence
		sequence++
		x.send(kind, fields)
	}
	response := withNulls(object{
		"object": "response", "id": fmt.Sprint("resp_", x.number), "created_at": 1, "model": x.model, "status": "in_progress",
		"output": []object{}, "tools": []object{}, "tool_choice": "auto", "parallel_tool_calls": true,
	}, "error", "incomplete_details", "instructions", "metadata", "temperature", "top_p", "access_programs")
	send("response.created", object{"response": response})

	output := []object{}
	item := func(start object, deltaType, content string, delta, end object) {
		index := len(output)
		start["id"] = fmt.Sprintf("item_%dx%d", x.number, index)
		send("response.output_item.added", object{"output_index": index, "item": start})
		for _, piece := range halves(content) {
			delta["output_index"], delta["item_id"], delta["delta"] = index, start["id"], piece
			send(deltaType, delta)
		}
		maps.Copy(start, end)
		send("response.output_item.done", object{"output_index": index, "item": start})
		output = append(output, start)
	}
	if x.cfg.Thinking {
		item(object{"type": "reasoning", "summary": []any{}}, "response.reasoning_summary_text.delta", Thought, object{"summary_index": 0},
			object{"summary": []object{{"type": "summary_text", "text": Thought}}, "encrypted_content": sign(x.cfg.Key)})
	}
	if text := reply.Text(); text != "" {
		start := object{"type": "message", "role": "assistant", "status": "in_progress", "content": []any{}}
		if x.cfg.Thinking {
			start["phase"] = "commentary"
		}
		item(start, "response.output_text.delta", text, object{"content_index": 0, "logprobs": []any{}},
			object{"status": "completed", "content": []object{{"type": "output_text", "text": text, "annotations": []any{}}}})
	}
	for _, call := range reply.Calls {
		item(object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": ""},
			"response.function_call_arguments.delta", string(call.Args), object{}, object{"arguments": string(call.Args)})
	}

	status := "completed"
	if reason := map[llm.Stop]string{llm.StopLength: "max_output_tokens", llm.StopRefusal: "content_filter"}[reply.Stop]; reason != "" {
		status, response["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	response["status"], response["output"], response["usage"] = status, output, object{
		"input_tokens": reply.Usage.Input, "output_tokens": reply.Usage.Output, "total_tokens": reply.Usage.Total(),
		"input_tokens_details":  object{"cached_tokens": reply.Usage.Input / 2, "cache_write_tokens": 0},
		"output_tokens_details": object{"reasoning_tokens": 0},
	}
	send("response."+status, object{"response": response})
}
