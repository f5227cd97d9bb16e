package geminiapi

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/llm"
)

// NewDecoder returns a decoder for one reply.
func (*Format) NewDecoder(req *llm.Request, reply *provider.Reply) provider.Decoder {
	return &decoder{reply: reply, tools: req.Tools}
}

type decoder struct {
	reply       *provider.Reply
	tools       []llm.ToolSpec
	afterSigned bool // the last text was signed, so more text must not join it
}

func (d *decoder) Event(chunk gjson.Result) (provider.Progress, *provider.Failure) {
	if usage := chunk.Get("usageMetadata"); usage.Get("promptTokenCount").Exists() {
		d.reply.Usage = llm.Usage{
			Input:     int(usage.Get("promptTokenCount").Int()),
			CacheRead: int(usage.Get("cachedContentTokenCount").Int()),
			Output:    int(usage.Get("candidatesTokenCount").Int() + usage.Get("thoughtsTokenCount").Int()),
		}
	}
	if chunk.Get("promptFeedback.blockReason").Str != "" {
		d.reply.Stop = llm.StopRefusal
		return provider.Complete, nil
	}
	candidate := chunk.Get("candidates.0")
	for _, part := range candidate.Get("content.parts").Array() {
		d.add(part)
	}
	if reason := candidate.Get("finishReason").Str; reason != "" && reason != "FINISH_REASON_UNSPECIFIED" {
		return provider.Complete, d.reply.Finish(reason)
	}
	return provider.Partial, nil
}

// Whole reads a reply that was not streamed, which has the form of a last chunk.
func (d *decoder) Whole(reply gjson.Result) (provider.Progress, *provider.Failure) {
	return d.Event(reply)
}

func (*decoder) Terminator() provider.Progress { return provider.Partial }

func (*decoder) Close() {}

// add keeps each signature with the part that it came on, as Gemini requires.
func (d *decoder) add(part gjson.Result) {
	text, signature := part.Get("text").Str, part.Get("thoughtSignature").Str
	var signed []byte
	if signature != "" {
		signed = provider.JSON(object{"thoughtSignature": signature})
	}
	switch function := part.Get("functionCall"); {
	case function.Exists():
		call := d.reply.BeginCall(function.Get("id").Str, d.toolName(function.Get("name").Str))
		d.reply.Args(call, function.Get("args|@ugly").Raw)
		if d.reply.Reserve(len(signed)) {
			call.Raw = signed
		}
	case part.Get("thought").Bool():
		d.reply.Reasoning(text)
		if signed != nil {
			d.reply.Keep(provider.JSON(object{"text": text, "thought": true, "thoughtSignature": signature}))
		}
	case signed != nil && strings.TrimSpace(text) == "":
		d.reply.Text(text)
		d.reply.Keep(provider.JSON(object{"text": "", "thoughtSignature": signature}))
	case text != "":
		if signed != nil || d.afterSigned {
			d.reply.BeginText(signed)
		}
		d.afterSigned = signed != nil
		d.reply.Text(text)
	}
}

// toolName undoes [functionName].
func (d *decoder) toolName(function string) string {
	for _, tool := range d.tools {
		if functionName(tool.Name) == function {
			return tool.Name
		}
	}
	return function
}
