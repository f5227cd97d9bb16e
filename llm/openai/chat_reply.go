package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/llm"
)

func (chat) NewDecoder(req *llm.Request, reply *provider.Reply) provider.Decoder {
	return &chatDecoder{reply: reply, tools: req.Tools, content: thinkSplitter{reply: reply}}
}

// A chatDecoder reads a reply leniently, because servers differ in the details.
type chatDecoder struct {
	reply   *provider.Reply
	tools   []llm.ToolSpec
	calls   []*chatCall
	content thinkSplitter

	began, streamed bool

	// The fields that a server may want back with the message.
	reasoningContent, reasoning strings.Builder
	details                     details
	extra                       json.RawMessage
}

type chatCall struct {
	*provider.Call
	id, index    string // as the server gave them; empty if it did not
	nameRepeated bool   // the server has repeated the name since the last arguments
}

func (d *chatDecoder) Event(chunk gjson.Result) (provider.Progress, *provider.Failure) {
	if usage := chunk.Get("usage"); usage.IsObject() {
		d.reply.Usage = chatUsage(usage)
	}
	choice := chunk.Get("choices.0")
	d.began = d.began || choice.Exists()
	if delta := choice.Get("delta"); delta.IsObject() {
		d.apply(delta, d.findCall)
		d.streamed = true
	} else if !d.streamed { // after deltas, a message only repeats them
		d.apply(choice.Get("message"), func(gjson.Result) *chatCall { return nil })
	}
	if choice.Get("error").IsObject() {
		return provider.Partial, provider.ParseFailure(choice)
	}
	if reason := choice.Get("finish_reason").Str; reason != "" {
		return provider.Complete, d.reply.Finish(reason)
	}
	return provider.Partial, nil
}

func chatUsage(usage gjson.Result) llm.Usage {
	count := func(path string) int { return int(usage.Get(path).Int()) }
	u := llm.Usage{
		Input:  count("prompt_tokens"),
		Output: count("completion_tokens"),
		// Moonshot and DeepSeek have their own names for cached tokens.
		CacheRead:  cmp.Or(count("prompt_tokens_details.cached_tokens"), count("cached_tokens"), count("prompt_cache_hit_tokens")),
		CacheWrite: count("prompt_tokens_details.cache_write_tokens"),
	}
	if u.Input > 0 { // xAI and Gemini charge for reasoning as output, but count it only in the total
		u.Output = max(u.Output, count("total_tokens")-u.Input)
	}
	return u
}

func (d *chatDecoder) Terminator() provider.Progress {
	if !d.began {
		return provider.Partial
	}
	return provider.Done
}

func (d *chatDecoder) Whole(completion gjson.Result) (provider.Progress, *provider.Failure) {
	_, f := d.Event(completion)
	return d.Terminator(), f
}

// apply reads a delta or a whole message. For each piece of a call, find
// returns the call that it continues, if any.
func (d *chatDecoder) apply(delta gjson.Result, find func(piece gjson.Result) *chatCall) {
	content, plain := delta.Get("reasoning_content").Str, delta.Get("reasoning").Str
	d.reply.Reasoning(cmp.Or(content, plain))
	if content == "" || d.reply.Reserve(len(plain)) {
		d.reasoningContent.WriteString(content)
		d.reasoning.WriteString(plain)
	}
	for _, piece := range delta.Get("reasoning_details").Array() {
		d.details.add(d.reply, piece)
	}
	if extra := delta.Get("extra_content"); extra.IsObject() && d.reply.Reserve(len(extra.Raw)) {
		d.extra = json.RawMessage(extra.Raw)
	}
	for _, part := range delta.Get("content").Array() { // a string is a list of one
		d.content.write(cmp.Or(part.Str, part.Get("text").Str))
	}
	if refusal := delta.Get("refusal").Str; refusal != "" {
		d.reply.Text(refusal)
		d.reply.Stop = llm.StopRefusal
	}
	for _, piece := range delta.Get("tool_calls").Array() {
		if d.reply.Reserve(0) { // finding a call takes longer with each one
			d.extend(find(piece), piece)
		}
	}
}

// callFields returns the fields of a piece of a call. Arguments sent as an object are returned as JSON text.
func callFields(piece gjson.Result) (id, index, name, args string) {
	return piece.Get("id").String(), piece.Get("index").String(), piece.Get("function.name").Str, piece.Get("function.arguments").String()
}

// findCall decides which call a piece belongs to. Neither index nor ID can be
// trusted alone: servers omit either, repeat either, or make a new ID for every piece.
func (d *chatDecoder) findCall(piece gjson.Result) *chatCall {
	id, index, name, args := callFields(piece)
	sameIndex := func(c *chatCall) bool { return index == "" || c.index == "" || c.index == index }
	call := d.latest(func(c *chatCall) bool { return sameIndex(c) && (id == "" || c.id == id) })
	if call == nil && name == "" {
		return d.latest(sameIndex)
	}
	if call == nil {
		return nil
	}
	if name != "" && name != call.Name && call.Name != "" {
		// Either the rest of a name that comes in pieces, or the next call.
		if len(call.Args) == 0 && !d.offered(call.Name) && !d.offered(name) {
			return call
		}
		return nil
	}
	if (name != "" || call.nameRepeated) && strings.HasPrefix(args, "{") && call.ArgsComplete() {
		// Either the same call over again, or the next call of the same tool.
		if id != "" && (args == string(call.Args) || string(call.Args) == "{}") {
			call.Args = call.Args[:0]
			return call
		}
		return nil
	}
	return call
}

func (d *chatDecoder) latest(match func(*chatCall) bool) *chatCall {
	for _, call := range slices.Backward(d.calls) {
		if match(call) {
			return call
		}
	}
	return nil
}

func (d *chatDecoder) offered(name string) bool {
	return slices.ContainsFunc(d.tools, func(tool llm.ToolSpec) bool { return tool.Name == name })
}

func (d *chatDecoder) extend(call *chatCall, piece gjson.Result) {
	id, index, name, args := callFields(piece)
	switch {
	case call == nil && id+name+args == "":
		return
	case call == nil:
		if previous := d.latest(func(c *chatCall) bool { return c.nameRepeated && c.index == index }); previous != nil {
			name, previous.nameRepeated = cmp.Or(name, previous.Name), false
		}
		call = &chatCall{Call: d.reply.BeginCall(id, name), id: strings.Clone(id), index: strings.Clone(index)}
		d.reply.Reserve(len(index))
		d.calls = append(d.calls, call)
	case name == call.Name:
		call.nameRepeated = name != "" && len(call.Args) > 0
	case name != "" && d.reply.Reserve(len(name)):
		call.Name = strings.Clone(call.Name + name)
	}
	if string(call.Args) == "{}" && strings.HasPrefix(args, "{") {
		call.Args = call.Args[:0] // it was a placeholder
	}
	if args != "" {
		call.nameRepeated = false
		d.reply.Args(call.Call, args)
	}
	if extra := piece.Get("extra_content"); extra.IsObject() && d.reply.Reserve(len(extra.Raw)) {
		call.Raw = json.RawMessage(extra.Raw)
	}
}

func (d *chatDecoder) Close() {
	fields := object{}
	if d.content.close(); d.content.prefix.Len() > 0 {
		fields["content"] = d.content.prefix.String()
	}
	if d.reasoningContent.Len() > 0 {
		fields["reasoning_content"] = d.reasoningContent.String()
	}
	if d.reasoning.Len() > 0 {
		fields["reasoning"] = d.reasoning.String()
	}
	if d.details.joined != nil {
		fields["reasoning_details"] = d.details.joined
	}
	if d.extra != nil {
		fields["extra_content"] = d.extra
	}
	if len(fields) > 0 {
		d.reply.KeepFirst(provider.JSON(fields))
	}
}

// details reassembles streamed reasoning_details, because a signature
// covers a whole text and comes with its last piece.
type details struct {
	joined []object
	text   strings.Builder // of the last detail
	last   string          // the type and index of the last detail
}

func (d *details) add(reply *provider.Reply, piece gjson.Result) {
	kind := piece.Get("type").Str
	field := strings.TrimPrefix(kind, "reasoning.")
	textual := field == "text" || field == "summary"
	if current := kind + piece.Get("index").Raw; !textual || current != d.last {
		if !reply.Reserve(provider.BlockSize) {
			return
		}
		d.joined, d.last = append(d.joined, object{}), current
		d.text.Reset()
	}
	detail := d.joined[len(d.joined)-1]
	for name, value := range piece.Map() {
		const memberSize = 64
		known, _ := detail[name].(json.RawMessage)
		isNew := value.String() != "" && value.Raw != string(known) && (!textual || name != field)
		if isNew && reply.Reserve(memberSize+len(name)+len(value.Raw)) {
			detail[strings.Clone(name)] = json.RawMessage(value.Raw)
		}
	}
	if text := piece.Get(field).Str; textual && reply.Reserve(len(text)) {
		d.text.WriteString(text)
		detail[strings.Clone(field)] = d.text.String()
	}
}
