package wire

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
)

// An Input is what a client adds to a thread's state, as a run's input or as an update.
type Input struct {
	Messages []*llm.Message
	// Files maps paths to contents, or to nil for a deletion.
	Files map[string][]byte
	Todos *[]paddock.Todo
	// OnlyUnknownKeys reports that the input had keys, but none of those above.
	OnlyUnknownKeys bool
}

// InputShape shows a client what to send.
const InputShape = `{"messages": [{"type": "human", "content": "..."}]}`

// ParseInput reads state values. It ignores the keys that a client cannot set,
// since clients send back whole states.
func ParseInput(data []byte) (Input, error) {
	var in Input
	if Absent(data) {
		return in, nil
	}
	var values struct {
		Messages Span            `json:"messages"`
		Files    map[string]Span `json:"files"`
		Todos    *[]paddock.Todo `json:"todos"`
	}
	if err := json.Unmarshal(data, &values); err != nil {
		return in, Invalid(`state values are an object with "messages", "files" (an object) or "todos" (a list), such as %s`, InputShape)
	}
	if values.Messages == nil && values.Files == nil && values.Todos == nil {
		var others map[string]Span
		_ = json.Unmarshal(data, &others) // it was decoded as an object above
		for _, value := range others {
			in.OnlyUnknownKeys = in.OnlyUnknownKeys || !Absent(value)
		}
	}
	in.Todos = values.Todos
	if in.Todos != nil {
		for i, todo := range *in.Todos {
			if !slices.Contains([]string{"pending", "in_progress", "completed"}, todo.Status) {
				return in, Invalid("todo %d: the status must be pending, in_progress or completed", i+1)
			}
		}
	}
	for i, item := range oneOrMany(values.Messages) {
		message, err := parseMessage(item)
		if err != nil {
			return in, Invalid("message %d: %v; send %s", i+1, err, InputShape)
		}
		if message != nil {
			in.Messages = append(in.Messages, message)
		}
	}
	paths := slices.AppendSeq(make([]string, 0, len(values.Files)), maps.Keys(values.Files))
	slices.Sort(paths)
	for _, path := range paths {
		content, err := ParseFile(values.Files[path])
		if errors.Is(err, errOmitted) {
			continue
		} else if err != nil {
			return in, Invalid("file %q: %v", path, err)
		}
		if in.Files == nil {
			in.Files = make(map[string][]byte, len(values.Files))
		}
		in.Files[path] = content
	}
	return in, nil
}

// Edits reports whether the input sets more than messages.
func (in Input) Edits() bool { return len(in.Files) > 0 || in.Todos != nil }

// A Span is like [json.RawMessage], but refers to the input of [json.Unmarshal] instead of
// copying it. Otherwise each level of a request would hold a copy of all the levels below.
type Span []byte

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Span) UnmarshalJSON(data []byte) error {
	*s = data
	return nil
}

func oneOrMany(data Span) (items []Span) {
	if !Absent(data) && json.Unmarshal(data, &items) != nil {
		return []Span{data}
	}
	return items
}

type clientMessage struct {
	Type    string `json:"type"`
	Role    string `json:"role"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	Content Span   `json:"content"`
	Calls   []struct {
		ToolCall
		Function struct{ Name, Arguments string } `json:"function"` // OpenAI's form
	} `json:"tool_calls"`
	CallID string `json:"tool_call_id"`
	Status string `json:"status"`
	Kwargs struct {
		Note Span `json:"note"`
	} `json:"additional_kwargs"`
}

// decodeMessage reads each form that LangChain accepts for a message.
func decodeMessage(data Span) (m clientMessage, err error) {
	var pair []Span
	var serialized struct {
		Class  []string `json:"id"`
		Kwargs Span     `json:"kwargs"`
	}
	switch {
	case data[0] == '"':
		return clientMessage{Type: "human", Content: data}, nil
	case json.Unmarshal(data, &pair) == nil && len(pair) == 2:
		m.Content = pair[1]
		err = json.Unmarshal(pair[0], &m.Type)
	case json.Unmarshal(data, &serialized) == nil && len(serialized.Class) > 0:
		err = json.Unmarshal(serialized.Kwargs, &m)
		m.Type = serialized.Class[len(serialized.Class)-1]
	default:
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		return m, errors.New(`it is not an object whose "type", "id" and "name" are strings`)
	}
	return m, nil
}

// parseMessage parses a client's message. It returns nil for a Paddock note that the client sent back.
func parseMessage(data Span) (*llm.Message, error) {
	in, err := decodeMessage(data)
	if err != nil {
		return nil, err
	}
	if paddock.IsNote(&llm.Message{ID: in.ID, Role: llm.User}) {
		if string(in.Kwargs.Note) == "true" {
			return nil, nil
		}
		return nil, fmt.Errorf("ids like %.40q are reserved for Paddock's own notes", in.ID)
	}
	m := &llm.Message{ID: in.ID}
	if m.Parts, err = parseContent(in.Content); err != nil {
		return nil, err
	}
	switch kind := cmp.Or(in.Role, in.Type); strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(kind), "chunk"), "message") {
	case "human", "user":
		m.Role = llm.User
	case "ai", "assistant":
		m.Role = llm.Assistant
		for _, call := range in.Calls {
			if Absent(call.Args) {
				call.Args = json.RawMessage(cmp.Or(call.Function.Arguments, "{}"))
			}
			if call.Args[0] != '{' || !json.Valid(call.Args) {
				return nil, errors.New("the arguments of a tool call must be an object")
			}
			m.Calls = append(m.Calls, llm.ToolCall{ID: call.ID, Name: cmp.Or(call.Name, call.Function.Name), Args: call.Args})
		}
	case "tool":
		m.Role, m.CallID, m.ToolName, m.Failed = llm.Tool, in.CallID, in.Name, in.Status == "error"
	case "system", "developer":
		return nil, errors.New("the operator sets the system prompt, so system messages are not accepted")
	case "remove":
		return nil, errors.New("messages cannot be removed: branch from an earlier checkpoint instead")
	default:
		return nil, fmt.Errorf("the type %.40q is not human, ai or tool", kind)
	}
	return m, nil
}

func parseContent(data Span) (parts []llm.Part, err error) {
	for _, item := range oneOrMany(data) {
		var block struct {
			Type, Text   string
			ImageURL     Span `json:"image_url"`
			URL          string
			Base64, Data string
			MimeType     string `json:"mime_type"`
			MimeTypeJS   string `json:"mimeType"`
		}
		if json.Unmarshal(item, &block.Text) == nil {
			block.Type = "text"
		} else if json.Unmarshal(item, &block) != nil {
			return nil, errors.New("the content must be a string or a list of blocks")
		}
		switch block.Type {
		case "text":
			if block.Text != "" {
				parts = append(parts, llm.Text(block.Text))
			}
		case "image", "image_url":
			if json.Unmarshal(block.ImageURL, &block.URL) != nil {
				_ = json.Unmarshal(block.ImageURL, &struct{ URL *string }{&block.URL}) // a missing URL is reported below
			}
			mediaType, encoded := cmp.Or(block.MimeType, block.MimeTypeJS), cmp.Or(block.Base64, block.Data)
			if inline, ok := strings.CutPrefix(block.URL, "data:"); ok {
				mediaType, encoded, _ = strings.Cut(inline, ";base64,")
			}
			image, err := base64.StdEncoding.DecodeString(encoded)
			if err != nil || len(image) == 0 || !strings.HasPrefix(mediaType, "image/") {
				return nil, errors.New("an image must be inline, as data:image/png;base64,...: the server fetches no URL")
			}
			parts = append(parts, llm.Image(mediaType, image))
		case "reasoning", "thinking", "tool_use", "tool_call": // a model's own blocks, sent back
		default:
			return nil, fmt.Errorf(`a content block is text or an image, not %.40q; other files go under "files"`, block.Type)
		}
	}
	return parts, nil
}
