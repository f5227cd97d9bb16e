package wire

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/policy"
)

// The maximum bytes of content in one file object, and in all the file objects of one state.
const (
	MaxFileContent  = 512 << 10
	MaxStateContent = 8 << 20
)

// A File is Deep Agents' file object.
type File struct {
	Content  *string   `json:"content,omitempty"`
	Encoding string    `json:"encoding"`
	Created  time.Time `json:"created_at"`
	Modified time.Time `json:"modified_at"`
	// Omitted reports that the content was too large to include. Size is then its size.
	Omitted bool  `json:"omitted,omitempty"`
	Size    int64 `json:"size,omitempty"`
}

// NewFile returns a file object without its content.
func NewFile(size int64, created, modified time.Time) File {
	return File{Encoding: "utf-8", Created: created.UTC(), Modified: modified.UTC(), Omitted: true, Size: size}
}

// With returns the file object with its content.
func (f File) With(content []byte) File {
	f.Omitted, f.Size = false, 0
	if utf8.Valid(content) {
		f.Content = new(string(content))
	} else {
		f.Content, f.Encoding = new(base64.StdEncoding.EncodeToString(content)), "base64"
	}
	return f
}

var errOmitted = errors.New("its content is omitted")

// ParseFile returns the content of a file object or a plain string. It returns nil for null.
func ParseFile(data []byte) ([]byte, error) {
	if Absent(data) {
		return nil, nil
	}
	var file struct {
		Content  Span
		Encoding string
		Omitted  bool
	}
	if json.Unmarshal(data, &file) != nil {
		file.Content = data
	}
	var text string
	var lines []string
	switch {
	case Absent(file.Content) && file.Omitted:
		return nil, errOmitted
	case !Absent(file.Content) && json.Unmarshal(file.Content, &lines) == nil:
		text = strings.Join(lines, "\n")
	case Absent(file.Content) || json.Unmarshal(file.Content, &text) != nil:
		return nil, errors.New(`a file is a string or {"content": "...", "encoding": "utf-8"}`)
	}
	switch file.Encoding {
	case "", "utf-8":
		return append([]byte{}, text...), nil
	case "base64":
		return base64.StdEncoding.AppendDecode([]byte{}, []byte(text))
	}
	return nil, errors.New("the encoding must be utf-8 or base64")
}

// A Reader reads the versions of a thread's files through the gate.
type Reader struct {
	Agent         *paddock.Agent
	Thread, Owner string
	files         *paddock.Workspace
}

// Close releases the reader's workspace. The reader can still be used afterwards.
func (r *Reader) Close() {
	if r.files != nil {
		_ = r.files.Close() // nothing was written
		r.files = nil
	}
}

// encode returns a file's object, or nil if the rules hide the file.
func (r *Reader) encode(ctx context.Context, path string, file paddock.File, withContent bool) (_ json.RawMessage, err error) {
	if r.files == nil {
		if r.files, err = r.Agent.Workspace(ctx, r.Thread, r.Owner); err != nil {
			return nil, err
		}
	}
	object := NewFile(file.Size, file.Created, file.Modified)
	if withContent {
		content, err := ReadAll(r.files.Content(ctx, path, file.Node))
		switch {
		case err == nil:
			return JSON(object.With(content)), nil
		case errors.Is(err, fs.ErrPermission):
			return nil, nil
		case !errors.Is(err, paddock.ErrNotFound):
			return nil, err
		}
	}
	if verdict, err := r.files.Explain(ctx, policy.Read, path); err != nil || verdict.Mode == policy.Deny {
		return nil, err
	}
	return JSON(object), nil
}

// ReadAll reads and closes content. It takes the two results of an Open call.
func ReadAll(content io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
