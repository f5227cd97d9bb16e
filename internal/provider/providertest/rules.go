package providertest

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/llm"
)

func isName(name string, limit int) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= limit && strings.Trim(name, allowed) == ""
}

func (x *exchange) last() *llm.Message {
	if len(x.req.Messages) == 0 {
		return &llm.Message{}
	}
	return x.req.Messages[len(x.req.Messages)-1]
}

func (x *exchange) add(message *llm.Message) *llm.Message {
	if message.Role == llm.User && (x.last().Role == llm.Tool || x.last().ID == "note-wire") {
		message.ID = "note-wire"
	}
	x.req.Messages = append(x.req.Messages, message)
	return message
}

func (x *exchange) addTool(tool gjson.Result, schemaField string) {
	name, schema := tool.Get("name").Str, tool.Get(schemaField)
	x.require(isName(name, 64), "tool name %q must match ^[a-zA-Z0-9_-]{1,64}$", name)
	x.require(!slices.ContainsFunc(x.req.Tools, func(t llm.ToolSpec) bool { return t.Name == name }), "tool name %q is not unique", name)
	x.require(schema.Get("type").Str == "object" && schema.Get("properties").IsObject(), "the schema of %s must be an object with properties", name)
	for _, keyword := range []string{"oneOf", "anyOf", "allOf"} {
		x.require(!schema.Get(keyword).Exists(), "the schema of %s has %s at the top level", name, keyword)
	}
	x.req.Tools = append(x.req.Tools, llm.ToolSpec{Name: name, Description: tool.Get("description").Str, Schema: json.RawMessage(schema.Raw)})
}

// addCall validates a tool call and appends it to message. It reports whether
// this server issued the call.
func (x *exchange) addCall(message *llm.Message, id, name, args string) (ours bool) {
	x.require(isName(name, 64), "call name %q must match ^[a-zA-Z0-9_-]{1,64}$", name)
	x.require(json.Valid([]byte(args)) && gjson.Parse(args).IsObject(), "the arguments of call %q are not a JSON object", id)
	message.Calls = append(message.Calls, llm.ToolCall{ID: id, Name: name, Args: json.RawMessage(args)})
	x.locked(func() { message.Native, ours = x.issued[id] })
	return ours
}

func (x *exchange) image(mediaType, encoded string) llm.Part {
	data, err := base64.StdEncoding.DecodeString(encoded)
	x.require(err == nil && len(encoded) <= 5<<20, "an image must be at most 5 MB of base64")
	x.require(slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) &&
		http.DetectContentType(data) == mediaType, "an image is unsupported, or does not match its type %q", mediaType)
	return llm.Image(mediaType, data)
}

// content reads OpenAI's content: a string, or a list of text and image parts.
func (x *exchange) content(value gjson.Result, textType, imageType, urlField string) (parts []llm.Part) {
	if value.Type == gjson.String {
		return []llm.Part{llm.Text(value.Str)}
	}
	for _, part := range value.Array() {
		if kind := part.Get("type").Str; kind == textType {
			parts = append(parts, llm.Text(part.Get("text").Str))
		} else if x.require(kind == imageType, "a part of type %q is not allowed here", kind) {
			mediaType, data, _ := strings.Cut(strings.TrimPrefix(part.Get(urlField).Str, "data:"), ";base64,")
			parts = append(parts, x.image(mediaType, data))
		}
	}
	return parts
}

// checkPairs requires that each call has its own ID and is directly followed by its result.
func (x *exchange) checkPairs() {
	var waiting []llm.ToolCall
	seen := map[string]bool{}
	for i, message := range x.req.Messages {
		if message.Role == llm.Tool {
			at := slices.IndexFunc(waiting, func(call llm.ToolCall) bool { return call.ID == message.CallID })
			if x.require(at >= 0, "message %d is a result for %q, which is not an open call", i, message.CallID) {
				message.ToolName = waiting[at].Name
				waiting = slices.Delete(waiting, at, at+1)
			}
			continue
		}
		x.require(len(waiting) == 0, "message %d comes before the results of %d calls", i, len(waiting))
		waiting = slices.Clone(message.Calls)
		for _, call := range waiting {
			x.require(!seen[call.ID], "call ID %q is not unique", call.ID)
			seen[call.ID] = true
		}
	}
	x.require(len(waiting) == 0, "the last %d calls have no results", len(waiting))
	x.require(x.last().Role == llm.User || x.last().Role == llm.Tool, "the conversation must end with a prompt or a result")
}

func (x *exchange) tokens() int {
	size := len(x.req.System)
	for _, tool := range x.req.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, message := range x.req.Messages {
		size += contentSize(message)
	}
	return size/4 + 3*len(x.req.Messages)
}

func contentSize(message *llm.Message) (size int) {
	for _, part := range message.Parts {
		size += len(part.Text)
		if part.Kind == llm.ImagePart {
			size += 4000
		}
	}
	for _, call := range message.Calls {
		size += len(call.Name) + len(call.Args)
	}
	return size
}
