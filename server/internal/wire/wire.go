// Package wire translates between Paddock's types and the JSON of the LangGraph
// protocol. Where its Python and JavaScript servers differ, it follows Python.
package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/paddock/paddock"
)

// An Object is a JSON object that has no struct type.
type Object = map[string]any

// The names that clients know for the steps of a Deep Agents graph.
const (
	NodeModel  = "model"
	NodeTools  = "tools"
	NodeReview = "HumanInTheLoopMiddleware.after_model"
)

// JSON encodes a value on one line. It returns null if the value contains invalid raw
// JSON, which is the only way that encoding can fail.
func JSON(value any) json.RawMessage {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return json.RawMessage("null")
	}
	return data.Bytes()[:data.Len()-1]
}

// Absent reports whether a field was left out or null, which mean the same.
func Absent(field []byte) bool {
	return len(field) == 0 || string(field) == "null"
}

// DerivedID returns the UUID that stands for a name. LangGraph derives the id of
// a graph's assistant in the same way.
func DerivedID(name string) string {
	return uuid.NewSHA1(uuid.MustParse("6ba7b821-9dad-11d1-80b4-00c04fd430c8"), []byte(name)).String()
}

// Clients expect checkpoint ids to be UUIDs that sort by age.
const checkpointPrefix = "00000000-0000-6000-8000-"

// CheckpointID returns the id of a position in a thread's log.
func CheckpointID(position int64) string { return fmt.Sprintf("%s%012x", checkpointPrefix, position) }

// ParseCheckpoint undoes [CheckpointID]. The empty id is zero.
func ParseCheckpoint(id string) (int64, error) {
	if id == "" {
		return 0, nil
	}
	digits, ours := strings.CutPrefix(id, checkpointPrefix)
	position, err := strconv.ParseUint(digits, 16, 48)
	if !ours || err != nil || position == 0 {
		return 0, &Error{paddock.ErrNotFound, fmt.Sprintf("there is no checkpoint %.60q: take an id from the thread's history", id)}
	}
	return int64(position), nil
}

// Namespace returns the name of a subagent's conversation, given the id of the
// call that started it. The main conversation's is empty.
func Namespace(task string) string {
	if task == "" {
		return ""
	}
	// A model chose the id, and the name goes into an event's header.
	if strings.ContainsFunc(task, func(r rune) bool { return r <= ' ' || r > '~' || r == '|' || r == ':' }) {
		task = DerivedID(task)
	}
	return NodeTools + ":" + task
}

// An Error matches a sentinel without repeating its text.
type Error struct {
	Kind error
	Text string
}

func (e *Error) Error() string { return e.Text }
func (e *Error) Unwrap() error { return e.Kind }

// Invalid returns an error that matches [paddock.ErrInvalid].
func Invalid(format string, args ...any) error {
	return &Error{paddock.ErrInvalid, fmt.Sprintf(format, args...)}
}

// OrNull returns nil for the zero value.
func OrNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// List returns a slice that encodes as [] when it is empty.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// Map returns an object that encodes as {} when it is empty.
func Map(object Object) Object {
	if object == nil {
		return Object{}
	}
	return object
}
