package bedrock

import (
	"encoding/base64"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/llm"
)

func (a *api) NewDecoder(_ *llm.Request, reply *provider.Reply) provider.Decoder {
	return &decoder{reply: reply, plainReasoning: a.family.plainReasoning, calls: map[int64]*provider.Call{}}
}

type decoder struct {
	reply          *provider.Reply
	plainReasoning bool
	calls          map[int64]*provider.Call // by the index of their block
	index          int64                    // of the latest block
	stopped        bool

	// The reasoning of the latest block.
	reasoning, signature strings.Builder
	redacted             []byte
}

func (d *decoder) Event(event gjson.Result) (provider.Progress, *provider.Failure) {
	for kind, payload := range event.ForEach {
		switch kind.Str {
		case "contentBlockStart":
			d.enter(payload.Get("contentBlockIndex").Int())
			if use := payload.Get("start.toolUse"); use.Exists() {
				d.beginCall(use)
			}
		case "contentBlockDelta":
			d.enter(payload.Get("contentBlockIndex").Int())
			d.extend(payload.Get("delta"))
		case "contentBlockStop":
			d.keepReasoning()
		case "messageStop":
			d.stopped = true
			return provider.Complete, d.reply.Finish(payload.Get("stopReason").Str)
		case "metadata":
			d.setUsage(payload.Get("usage"))
			if d.stopped {
				return provider.Done, nil
			}
		}
	}
	return provider.Partial, nil
}

func (*decoder) Terminator() provider.Progress { return provider.Partial }

func (d *decoder) Close() { d.keepReasoning() }

func (d *decoder) Whole(response gjson.Result) (provider.Progress, *provider.Failure) {
	content := response.Get("output.message.content")
	if !content.IsArray() {
		return provider.Partial, nil
	}
	for i, block := range content.Array() {
		d.enter(int64(i))
		if use := block.Get("toolUse"); use.Exists() {
			d.reply.Args(d.beginCall(use), use.Get("input").Raw)
		}
		d.reply.Text(block.Get("text").Str)
		d.addReasoning(block.Get("reasoningContent"))
		d.addReasoning(block.Get("reasoningContent.reasoningText"))
	}
	d.setUsage(response.Get("usage"))
	return provider.Done, d.reply.Finish(response.Get("stopReason").Str)
}

// enter notes which block an event belongs to. Only a call has an event for its start.
func (d *decoder) enter(index int64) {
	if index != d.index {
		d.keepReasoning()
		d.index = index
	}
}

func (d *decoder) beginCall(use gjson.Result) *provider.Call {
	d.keepReasoning()
	d.calls[d.index] = d.reply.BeginCall(use.Get("toolUseId").Str, use.Get("name").Str)
	return d.calls[d.index]
}

func (d *decoder) extend(delta gjson.Result) {
	if input := delta.Get("toolUse.input"); input.Exists() {
		call := d.calls[d.index]
		if call == nil {
			call = d.beginCall(gjson.Result{}) // which has no name, and so will not run
		}
		d.reply.Args(call, input.Str)
	}
	if text := delta.Get("text").Str; text != "" {
		d.keepReasoning()
		d.reply.Text(text)
	}
	d.addReasoning(delta.Get("reasoningContent"))
}

func (d *decoder) addReasoning(content gjson.Result) {
	text, signature := content.Get("text").Str, content.Get("signature").Str
	redacted, _ := base64.StdEncoding.DecodeString(content.Get("redactedContent").Str) // if it is damaged, the service refuses it later
	d.reply.Reasoning(text)
	if d.reply.Reserve(len(signature) + len(redacted)) {
		d.reasoning.WriteString(text)
		d.signature.WriteString(signature)
		d.redacted = append(d.redacted, redacted...)
	}
}

// keepReasoning ends a block of reasoning, and records it if the model takes it back.
func (d *decoder) keepReasoning() {
	var content object
	switch {
	case len(d.redacted) > 0:
		content = object{"redactedContent": d.redacted}
	case d.signature.Len() > 0:
		content = object{"reasoningText": object{"text": d.reasoning.String(), "signature": d.signature.String()}}
	case d.reasoning.Len() > 0 && d.plainReasoning:
		content = object{"reasoningText": object{"text": d.reasoning.String()}}
	}
	if content != nil {
		d.reply.Keep(provider.JSON(object{"reasoningContent": content}))
	}
	d.reasoning.Reset()
	d.signature.Reset()
	d.redacted = nil
}

func (d *decoder) setUsage(usage gjson.Result) {
	count := func(name string) int { return int(usage.Get(name).Int()) }
	read, written := count("cacheReadInputTokens"), count("cacheWriteInputTokens")
	d.reply.Usage = llm.Usage{Input: count("inputTokens") + read + written, Output: count("outputTokens"), CacheRead: read, CacheWrite: written}
}
