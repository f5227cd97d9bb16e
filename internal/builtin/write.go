package builtin

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/paddock/paddock/internal/bom"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/llm"
)

type writeArgs struct {
	Path    string `json:"file_path" jsonschema:"Absolute path."`
	Content string `json:"content"`
}

func writeFile(ctx context.Context, view *gate.View, in writeArgs) ([]llm.Part, error) {
	var content io.Reader = strings.NewReader(in.Content)
	if mark := existingMark(ctx, view, in.Path); mark != bom.None {
		encoded, err := mark.Encode([]byte(strings.TrimPrefix(in.Content, "\uFEFF")))
		if err != nil {
			return nil, err
		}
		content = bytes.NewReader(encoded)
	}
	if err := view.Write(ctx, in.Path, content); err != nil {
		return nil, err
	}
	return reply("Wrote " + printable(in.Path) + ".")
}

// existingMark returns the byte order mark of the file about to be replaced.
// Writing needs no leave to read, so a file that can't be read counts as unmarked.
func existingMark(ctx context.Context, view *gate.View, path string) bom.Mark {
	file, err := view.Aside().Open(ctx, path)
	if err != nil {
		return bom.None
	}
	defer file.Close()
	head := make([]byte, bom.HeadSize)
	n, _ := io.ReadFull(file, head)
	return bom.Of(head[:n])
}

type deleteArgs struct {
	Path string `json:"file_path" jsonschema:"Absolute path."`
}

func deleteFile(ctx context.Context, view *gate.View, in deleteArgs) ([]llm.Part, error) {
	if err := view.Remove(ctx, in.Path); err != nil {
		return nil, err
	}
	return reply("Deleted " + printable(in.Path) + ".")
}
