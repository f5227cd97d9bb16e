package provider

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/llm"
)

const maxArgsDepth = 64

// A Reply collects the pieces of an assistant message, and emits them as they arrive.
// It copies the strings that it is given, since each may be a small part of a large event.
type Reply struct {
	Usage llm.Usage
	Stop  llm.Stop

	emit            func(llm.Delta)
	deltas, size    int
	held            llm.Delta // the content that has not been emitted yet
	err             error     // set once the reply exceeds a limit
	text, reasoning strings.Builder
	calls           []*Call
	items           []item
}

// A Call is a tool call in progress.
type Call struct {
	ID, Name string
	Args     []byte
	// Raw holds the provider's own fields, to be sent back with the call.
	Raw json.RawMessage

	index int
}

func (r *Reply) add(it item) {
	r.Reserve(BlockSize + len(it.Raw))
	r.items = append(r.items, it)
}

// BeginText starts a block of text. Later requests send raw back with that text.
func (r *Reply) BeginText(raw json.RawMessage) { r.add(item{Text: -1, Raw: raw}) }

// Text adds to the answer.
func (r *Reply) Text(text string) {
	if text == "" || !r.Reserve(len(text)) {
		return
	}
	text = strings.Clone(strings.ToValidUTF8(text, "\uFFFD"))
	if len(r.items) == 0 || r.items[len(r.items)-1].Text == 0 {
		r.BeginText(nil)
	}
	last := &r.items[len(r.items)-1]
	last.Text = max(last.Text, 0) + len(text)
	r.text.WriteString(text)
	r.send(llm.Delta{Text: text})
}

// Reasoning adds to the reasoning that people may read.
func (r *Reply) Reasoning(text string) {
	if text != "" && r.Reserve(len(text)) {
		r.reasoning.WriteString(text)
		r.send(llm.Delta{Reasoning: strings.Clone(text)})
	}
}

// Keep records reasoning that the provider wants back at this place in the reply.
func (r *Reply) Keep(raw json.RawMessage) { r.add(item{Raw: raw}) }

// KeepFirst is [Reply.Keep] for the start of the reply, and for content that has been reserved.
func (r *Reply) KeepFirst(raw json.RawMessage) { r.items = slices.Insert(r.items, 0, item{Raw: raw}) }

// BeginCall starts a call. It generates an ID if the server sent none.
func (r *Reply) BeginCall(id, name string) *Call {
	if id == "" {
		id = newCallID()
	}
	id, name = strings.Clone(id), strings.Clone(name)
	r.Reserve(len(id) + len(name))
	call := &Call{ID: id, Name: name, index: len(r.calls)}
	r.calls = append(r.calls, call)
	r.add(item{Call: true})
	r.send(llm.Delta{Call: &llm.CallDelta{Index: call.index, ID: id, Name: name}})
	return call
}

func newCallID() string { return "call_" + rand.Text() }

// Args adds to a call's arguments.
func (r *Reply) Args(call *Call, fragment string) {
	if fragment != "" && r.Reserve(len(fragment)) {
		call.Args = append(call.Args, fragment...)
		r.send(llm.Delta{Call: &llm.CallDelta{Index: call.index, Args: strings.Clone(fragment)}})
	}
}

// ArgsComplete reports whether the arguments so far are a complete object.
func (c *Call) ArgsComplete() bool {
	return bytes.HasSuffix(bytes.TrimSpace(c.Args), []byte("}")) && isObject(c.Args)
}

func (r *Reply) message(provider string, omitted Omit) *llm.Message {
	message := &llm.Message{Role: llm.Assistant, Stop: r.Stop, Usage: r.Usage}
	if r.reasoning.Len() > 0 {
		message.Parts = append(message.Parts, llm.Part{Kind: llm.ReasoningPart, Text: r.reasoning.String()})
	}
	if r.text.Len() > 0 {
		message.Parts = append(message.Parts, llm.Text(r.text.String()))
	}
	saved := replay{Omitted: omitted}
	used := map[string]bool{}
	for _, it := range r.items {
		if it.Call {
			call := r.calls[len(message.Calls)]
			if used[call.ID] {
				call.ID = newCallID()
			}
			used[call.ID], it.Raw = true, call.Raw
			message.Calls = append(message.Calls, r.finish(call))
		}
		if it.Text >= 0 {
			saved.Items = append(saved.Items, it)
		}
	}
	if !slices.ContainsFunc(saved.Items, func(it item) bool { return it.Raw != nil }) {
		saved.Items = nil
	}
	if saved.Items != nil || omitted != 0 {
		message.Native = &llm.Native{Provider: provider, Data: JSON(saved)}
	}
	return message
}

// finish validates a call, and marks it malformed if it must not run. It never
// repairs arguments, because a guess could run a call that the model did not mean.
func (r *Reply) finish(call *Call) llm.ToolCall {
	args := bytes.TrimSpace(call.Args)
	var inner string
	if bytes.HasPrefix(args, []byte(`"`)) && json.Unmarshal(args, &inner) == nil {
		args = bytes.TrimSpace([]byte(inner)) // encoded twice
	}
	if len(args) == 0 || string(args) == "null" {
		args = []byte("{}")
	}
	var why string
	switch {
	// Some servers close the JSON of a truncated call, so valid JSON may still be incomplete.
	case r.Stop == llm.StopLength && call.index == len(r.calls)-1:
		why = "the reply reached its length limit before the call was complete. Call again with shorter arguments, splitting the work if need be"
	case r.Stop == llm.StopRefusal:
		why = "the provider stopped the reply"
	case call.Name == "":
		why = "it names no tool"
	case len(call.Args) == 0 && call.index+1 < len(r.calls) && r.calls[call.index+1].Name == "":
		why = "its arguments arrived apart from it"
	case !isObject(args):
		why = fmt.Sprintf("its arguments are not one valid JSON object: %.200q. Call again with valid JSON", args)
	case deeperThan(gjson.ParseBytes(args), maxArgsDepth):
		why = fmt.Sprintf("its arguments nest more than %d deep", maxArgsDepth)
	default:
		return llm.ToolCall{ID: call.ID, Name: call.Name, Args: args}
	}
	return llm.ToolCall{ID: call.ID, Name: cmp.Or(call.Name, Name("")), Args: json.RawMessage("{}"), Malformed: "The call was not run: " + why + "."}
}

func deeperThan(value gjson.Result, depth int) (deeper bool) {
	if value.Type != gjson.JSON || depth == 0 {
		return value.Type == gjson.JSON
	}
	value.ForEach(func(_, child gjson.Result) bool {
		deeper = deeperThan(child, depth-1)
		return !deeper
	})
	return deeper
}
