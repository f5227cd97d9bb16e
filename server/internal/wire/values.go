package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// Values is a thread's state as clients see it. It follows a run's changes and
// encodes each message and file once, however often the whole is sent.
type Values struct {
	Loaded paddock.Loaded
	Output json.RawMessage

	reader        *Reader
	conversations map[string]*Conversation // by task
	files         map[string]*fileValue
	content       int64       // total bytes of content in files
	encodedFiles  *sharedText // nil when out of date
}

// A Conversation is the part of the state that is separate for the main agent and for each subagent.
type Conversation struct {
	Todos    []paddock.Todo
	messages sharedText // encoded and joined by commas
}

type fileValue struct {
	paddock.File
	read    bool
	visible bool                  // the rules do not hide the file
	encoded unique.Handle[string] // set if it is visible
	content int64
}

// NewValues returns a thread's state. A nil thread is empty.
func NewValues(reader *Reader, thread *paddock.Thread) *Values {
	v := &Values{reader: reader, conversations: map[string]*Conversation{}, files: map[string]*fileValue{}}
	if thread == nil {
		return v
	}
	v.Loaded, v.Output = thread.Loaded, thread.Output
	for _, task := range append(slices.Clip(thread.Tasks), paddock.Task{Messages: thread.Messages, Todos: thread.Todos}) {
		conversation := v.Conversation(task.ID)
		conversation.Todos = task.Todos
		for _, message := range task.Messages {
			var verdict *policy.Verdict
			if found, ok := thread.Verdicts[message.CallID]; ok && message.Role == llm.Tool {
				verdict = &found
			}
			conversation.Add(Message(message, verdict))
		}
	}
	for path, file := range thread.Files {
		v.files[path] = &fileValue{File: file}
	}
	return v
}

// ReuseFiles reuses the unchanged files that another state of the same thread has already read.
func (v *Values) ReuseFiles(other *Values) {
	for path, file := range v.files {
		if known := other.files[path]; known != nil && known.read && known.File == file.File {
			v.files[path] = known
			v.content += known.content
		}
	}
}

// Conversation returns a subagent's conversation, or the main one for the empty task.
func (v *Values) Conversation(task string) *Conversation {
	if v.conversations[task] == nil {
		v.conversations[task] = new(Conversation)
	}
	return v.conversations[task]
}

// Add appends an encoded message.
func (c *Conversation) Add(message json.RawMessage) { c.messages.addItem(string(message)) }

// Size returns roughly how many bytes a conversation's state has.
func (v *Values) Size(task string) int64 {
	const fileObject = 128 // a path, an encoding and two times
	return int64(v.Conversation(task).messages.size()+fileObject*len(v.files)) + v.content
}

// FileCount returns how many files the state has.
func (v *Values) FileCount() int { return len(v.files) }

// Change records writes that were applied at the given time, and returns the paths of the
// affected files.
func (v *Values) Change(changes []workspace.Change, at time.Time) (paths []string) {
	for _, change := range changes {
		file := &fileValue{File: paddock.File{Created: at, Modified: at}}
		old, existed := v.files[change.Path]
		if existed {
			file.Created = old.Created
			v.content -= old.content
			delete(v.files, change.Path)
		}
		isFile := change.After != nil && change.After.Kind == workspace.File
		if isFile {
			file.Node = *change.After
			v.files[change.Path] = file
		}
		if isFile || existed && (!old.read || old.visible) {
			paths, v.encodedFiles = append(paths, change.Path), nil
		}
	}
	return paths
}

// Files returns the file objects at paths, for an update event. A deleted file is null.
func (v *Values) Files(ctx context.Context, paths []string) (map[string]json.RawMessage, error) {
	err := v.readFiles(ctx, slices.Clone(paths))
	files := map[string]json.RawMessage{}
	for _, path := range paths {
		if file := v.files[path]; file == nil {
			files[path] = nil
		} else if file.visible {
			files[path] = json.RawMessage(file.encoded.Value())
		}
	}
	return files, err
}

// readFiles encodes files from newest to oldest, so that the newest keep their content if
// the state reaches MaxStateContent.
func (v *Values) readFiles(ctx context.Context, paths []string) error {
	paths = slices.DeleteFunc(paths, func(path string) bool { return v.files[path] == nil || v.files[path].read })
	slices.SortFunc(paths, func(a, b string) int {
		return cmp.Or(v.files[b].Modified.Compare(v.files[a].Modified), cmp.Compare(a, b))
	})
	for _, path := range slices.Compact(paths) {
		file := v.files[path]
		fits := file.Size <= MaxFileContent && v.content+file.Size <= MaxStateContent
		encoded, err := v.reader.encode(ctx, path, file.File, fits)
		if err != nil {
			return err
		}
		if file.visible = encoded != nil; file.visible {
			file.encoded = unique.Make(string(encoded))
		}
		if file.read = true; fits {
			file.content = file.Size
			v.content += file.Size
		}
	}
	return nil
}

// Append appends a conversation's state to data, with a pending interrupt unless that is nil.
func (v *Values) Append(ctx context.Context, data []byte, task string, interrupt json.RawMessage) ([]byte, error) {
	pieces, err := v.Pieces(ctx, task, interrupt)
	data = slices.Grow(data, int(v.Size(task)))
	for _, piece := range pieces {
		data = append(data, piece...)
	}
	return data, err
}

// Pieces returns what [Values.Append] would append, without copying the messages and files.
func (v *Values) Pieces(ctx context.Context, task string, interrupt json.RawMessage) ([]string, error) {
	if v.encodedFiles == nil {
		paths := slices.Sorted(maps.Keys(v.files))
		if err := v.readFiles(ctx, slices.Clone(paths)); err != nil {
			return nil, err
		}
		v.encodedFiles = new(sharedText)
		for _, path := range paths {
			if file := v.files[path]; file.visible {
				v.encodedFiles.addItem(string(JSON(path)) + ":")
				v.encodedFiles.add(file.encoded.Value())
			}
		}
	}
	conversation := v.Conversation(task)
	pieces := conversation.messages.appendTo([]string{`{"messages":[`})
	pieces = v.encodedFiles.appendTo(append(pieces, `],"files":{`))
	pieces = append(pieces, `},"todos":`, string(JSON(List(conversation.Todos))))
	if task == "" {
		loaded := JSON(LoadedValues(v.Loaded))
		pieces = append(pieces, ",", string(loaded[1:len(loaded)-1]))
		if v.Output != nil {
			pieces = append(pieces, `,"structured_response":`, string(JSON(v.Output)))
		}
	}
	if interrupt != nil {
		pieces = append(pieces, `,"__interrupt__":`, string(JSON([]json.RawMessage{interrupt})))
	}
	return append(pieces, "}"), nil
}

// LoadedValues returns the state's keys for memory and skills.
func LoadedValues(loaded paddock.Loaded) any {
	memory := map[string]string{}
	for _, file := range loaded.Memory {
		memory[file.Path] = file.Content
	}
	return struct {
		Memory      map[string]string `json:"memory_contents"`
		Skills      []paddock.Skill   `json:"skills_metadata"`
		SkillErrors []string          `json:"skills_load_errors,omitempty"`
	}{memory, List(loaded.Skills), loaded.SkillErrors}
}
