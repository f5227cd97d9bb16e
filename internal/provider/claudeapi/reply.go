package claudeapi

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/llm"
)

// NewDecoder returns a decoder for one reply.
func (*Format) NewDecoder(_ *llm.Request, reply *provider.Reply) provider.Decoder {
	return &decoder{reply: reply, open: map[int64]*block{}}
}

type decoder struct {
	reply    *provider.Reply
	open     map[int64]*block // by index
	uncached int              // input tokens outside the cache
}

type block struct {
	start               gjson.Result
	call                *provider.Call
	thinking, signature strings.Builder
}

func (d *decoder) Event(event gjson.Result) (provider.Progress, *provider.Failure) {
	index := event.Get("index").Int()
	switch b := d.open[index]; event.Get("type").Str {
	case "message_start":
		d.addUsage(event.Get("message.usage"))
	case "content_block_start":
		if d.reply.Reserve(provider.BlockSize + len(event.Raw)) { // the block refers to the event
			d.open[index] = d.begin(event.Get("content_block"))
		}
	case "content_block_delta":
		if b != nil {
			d.extend(b, event.Get("delta"))
		}
	case "content_block_stop":
		if b != nil {
			d.end(b)
			delete(d.open, index)
		}
	case "message_delta":
		d.addUsage(event.Get("usage"))
		if reason := event.Get("delta.stop_reason").Str; reason != "" {
			return provider.Complete, d.reply.Finish(reason)
		}
	case "message_stop":
		return provider.Done, nil
	}
	return provider.Partial, nil
}

func (*decoder) Terminator() provider.Progress { return provider.Partial }

// Close finishes the calls that a gateway left open. Their input may be in the start event.
func (d *decoder) Close() {
	for _, b := range d.open {
		if b.call != nil && len(b.call.Args) == 0 {
			b.call.Args = []byte(b.start.Get("input").Raw)
		}
	}
}

func (d *decoder) Whole(message gjson.Result) (provider.Progress, *provider.Failure) {
	if !message.Get("content").IsArray() {
		return provider.Partial, nil
	}
	for _, content := range message.Get("content").Array() {
		d.end(d.begin(content))
	}
	d.addUsage(message.Get("usage"))
	if reason := message.Get("stop_reason").Str; reason != "" {
		return provider.Done, d.reply.Finish(reason)
	}
	return provider.Done, nil
}

func (d *decoder) begin(start gjson.Result) *block {
	b := &block{start: start}
	switch start.Get("type").Str {
	case "text":
		d.reply.BeginText(nil)
	case "tool_use":
		b.call = d.reply.BeginCall(start.Get("id").Str, start.Get("name").Str)
	}
	d.extend(b, start)
	return b
}

func (d *decoder) extend(b *block, delta gjson.Result) {
	if b.call != nil {
		d.reply.Args(b.call, delta.Get("partial_json").Str)
		return
	}
	d.reply.Text(delta.Get("text").Str)
	thinking := delta.Get("thinking").Str
	d.reply.Reasoning(thinking)
	if signature := delta.Get("signature").Str; d.reply.Reserve(len(signature)) {
		b.thinking.WriteString(thinking)
		b.signature.WriteString(signature)
	}
}

func (d *decoder) end(b *block) {
	switch kind := b.start.Get("type").Str; {
	case b.call != nil && len(b.call.Args) == 0:
		d.reply.Args(b.call, b.start.Get("input").Raw)
	case kind == "thinking" && b.signature.Len() > 0: // the API rejects unsigned thinking
		d.reply.Keep(provider.JSON(object{"type": kind, "thinking": b.thinking.String(), "signature": b.signature.String()}))
	case kind == "redacted_thinking":
		d.reply.Keep(provider.JSON(object{"type": kind, "data": b.start.Get("data").Str}))
	}
}

// addUsage records running totals, any of which may be missing.
func (d *decoder) addUsage(usage gjson.Result) {
	u := &d.reply.Usage
	d.uncached = max(d.uncached, int(usage.Get("input_tokens").Int()))
	u.CacheRead = max(u.CacheRead, int(usage.Get("cache_read_input_tokens").Int()))
	u.CacheWrite = max(u.CacheWrite, int(usage.Get("cache_creation_input_tokens").Int()))
	u.Output = max(u.Output, int(usage.Get("output_tokens").Int()))
	u.Input = d.uncached + u.CacheRead + u.CacheWrite
}
