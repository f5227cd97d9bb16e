package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/llm"
)

// responses is the wire format of the Responses API.
type responses struct{ *client }

// Encode returns a turn's input items. They carry no item IDs, which would
// refer to items that were never stored.
func (responses) Encode(turn provider.Turn) provider.Fragment {
	if turn.Role != llm.Assistant {
		text, images := split(turn)
		var content any = text
		if len(images) > 0 {
			parts := []object{{"type": "input_text", "text": text}}
			for _, image := range images {
				parts = append(parts, object{"type": "input_image", "image_url": image.URL(), "detail": "auto"})
			}
			content = parts
		}
		item := object{"role": "user", "content": content}
		if turn.Role == llm.Tool {
			item = object{"type": "function_call_output", "call_id": provider.CallID(turn.CallID), "output": content}
		}
		return provider.Fragment{JSON: provider.JSON(item)}
	}
	items := make([]any, len(turn.Blocks))
	for i, b := range turn.Blocks {
		switch {
		case b.Call != nil:
			items[i] = object{"type": "function_call", "call_id": provider.CallID(b.Call.ID), "name": b.Call.Name, "arguments": string(b.Call.Args)}
		case b.Text != "" && b.Raw != nil:
			items[i] = object{"role": "assistant", "content": b.Text, "phase": b.Raw}
		case b.Text != "":
			items[i] = object{"role": "assistant", "content": b.Text}
		default:
			items[i] = b.Raw
		}
	}
	return provider.Fragment{JSON: provider.JSON(items...)}
}

func (r responses) Body(req *llm.Request, history []*provider.Fragment, refused provider.Omit) ([]byte, error) {
	fields := r.fields()
	fields["store"] = false
	mayReason := r.family.reasons || r.family.prefix == "" // other families reject the field
	if mayReason && refused&provider.OmitEncryptedReasoning == 0 {
		fields["include"] = []string{"reasoning.encrypted_content"}
	}
	if r.cfg.Effort != "" {
		reasoning := object{"effort": r.cfg.Effort}
		if refused&provider.OmitReasoningSummary == 0 {
			reasoning["summary"] = "auto" // the only form of reasoning that people can read
		}
		fields["reasoning"] = reasoning
	}
	if req.System != "" {
		fields["instructions"] = req.System
	}
	if limit := r.maxOutput(req); limit > 0 {
		fields["max_output_tokens"] = max(limit, 16) // the API's minimum
	}
	if len(req.Tools) > 0 {
		tools := make([]object, len(req.Tools))
		for i, tool := range req.Tools {
			// Strict mode would make every optional argument required.
			tools[i] = object{"type": "function", "name": tool.Name, "description": tool.Description, "parameters": provider.Schema(tool.Schema), "strict": false}
		}
		fields["tools"] = tools
	}
	body, err := provider.NewBody(fields, "input", len(history))
	if err != nil {
		return nil, err
	}
	for _, fragment := range history {
		body.Next(fragment.JSON)
	}
	return body.Bytes(), nil
}

func (responses) NewDecoder(_ *llm.Request, reply *provider.Reply) provider.Decoder {
	return &responseDecoder{reply: reply, items: map[int64]*outputItem{}}
}

type responseDecoder struct {
	reply *provider.Reply
	items map[int64]*outputItem // by output index
}

type outputItem struct {
	call           *provider.Call
	streamed, done bool
}

func (d *responseDecoder) Event(event gjson.Result) (provider.Progress, *provider.Failure) {
	index, delta := event.Get("output_index").Int(), event.Get("delta").Str
	switch kind := event.Get("type").Str; kind {
	case "response.output_item.added":
		d.item(index, event.Get("item"))
	case "response.output_item.done":
		d.end(index, event.Get("item"))
	case "response.output_text.delta", "response.refusal.delta":
		d.item(index, gjson.Result{}).streamed = true
		d.reply.Text(delta)
		if kind == "response.refusal.delta" {
			d.reply.Stop = llm.StopRefusal
		}
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		d.item(index, gjson.Result{}).streamed = true
		d.reply.Reasoning(delta)
	case "response.reasoning_summary_part.added":
		if event.Get("summary_index").Int() > 0 {
			d.reply.Reasoning("\n\n")
		}
	case "response.function_call_arguments.delta":
		if item := d.items[index]; item != nil && item.call != nil {
			d.reply.Args(item.call, delta)
		}
	case "response.completed", "response.incomplete", "response.failed":
		return d.finish(event.Get("response"), strings.TrimPrefix(kind, "response."))
	}
	return provider.Partial, nil
}

func (*responseDecoder) Terminator() provider.Progress { return provider.Partial }

func (*responseDecoder) Close() {}

func (d *responseDecoder) Whole(response gjson.Result) (provider.Progress, *provider.Failure) {
	if !response.Get("output").IsArray() {
		return provider.Partial, nil
	}
	return d.finish(response, "completed")
}

// finish reads the final response. The status applies if the response states none.
func (d *responseDecoder) finish(response gjson.Result, status string) (provider.Progress, *provider.Failure) {
	if status = cmp.Or(response.Get("status").Str, status); status == "failed" {
		return provider.Partial, provider.ParseFailure(response)
	}
	if f := d.reply.Finish(cmp.Or(response.Get("incomplete_details.reason").Str, status)); f != nil {
		return provider.Partial, f
	}
	for i, item := range response.Get("output").Array() {
		d.end(int64(i), item)
	}
	usage := response.Get("usage")
	d.reply.Usage = llm.Usage{
		Input:      int(usage.Get("input_tokens").Int()),
		Output:     int(usage.Get("output_tokens").Int()),
		CacheRead:  int(usage.Get("input_tokens_details.cached_tokens").Int()),
		CacheWrite: int(usage.Get("input_tokens_details.cache_write_tokens").Int()),
	}
	return provider.Done, nil
}

// item returns the item at index, and begins it if it is new.
func (d *responseDecoder) item(index int64, value gjson.Result) *outputItem {
	if d.items[index] == nil {
		d.reply.Reserve(provider.BlockSize)
		d.items[index] = &outputItem{}
		if phase := value.Get("phase"); phase.Str != "" {
			d.reply.BeginText(json.RawMessage(phase.Raw))
		} else if value.Get("type").Str == "function_call" {
			d.items[index].call = d.reply.BeginCall(value.Get("call_id").Str, value.Get("name").Str)
		}
	}
	return d.items[index]
}

func (d *responseDecoder) end(index int64, value gjson.Result) {
	item := d.item(index, value)
	if item.done {
		return
	}
	item.done = true
	switch kind := value.Get("type").Str; {
	case item.call != nil:
		if args := value.Get("arguments").String(); len(item.call.Args) == 0 {
			d.reply.Args(item.call, args)
		} else if args != "" && d.reply.Reserve(max(len(args)-len(item.call.Args), 0)) {
			item.call.Args = []byte(args) // the finished item overrides the deltas
		}
	case kind == "message":
		for _, part := range value.Get("content").Array() {
			if !item.streamed {
				d.reply.Text(cmp.Or(part.Get("text").Str, part.Get("refusal").Str))
			}
			if part.Get("type").Str == "refusal" {
				d.reply.Stop = llm.StopRefusal
			}
		}
	case kind == "reasoning":
		summary := value.Get("summary")
		for _, part := range summary.Array() {
			if !item.streamed {
				d.reply.Reasoning(part.Get("text").Str)
			}
		}
		if encrypted := value.Get("encrypted_content").Str; encrypted != "" {
			d.reply.Keep(provider.JSON(object{"type": kind, "summary": json.RawMessage(cmp.Or(summary.Raw, "[]")), "encrypted_content": encrypted}))
		}
	}
}
