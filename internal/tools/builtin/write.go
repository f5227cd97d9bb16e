package builtin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/text/notebook"
	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/llm"
)

type writeArgs struct {
	Path    string `json:"file_path" jsonschema:"Absolute path."`
	Content string `json:"content"`
}

func writeFile(ctx context.Context, view *gate.View, in writeArgs) ([]llm.Part, error) {
	in.Path = view.Unalias(ctx, in.Path)
	if err := refuseScratch(ctx, view, in.Path, true); err != nil {
		return nil, err
	}
	name, err := rules.Clean(in.Path)
	if err != nil {
		return nil, err
	}
	if notebook.HasName(name) && in.Content != "" && !json.Valid([]byte(strings.TrimPrefix(in.Content, "\uFEFF"))) {
		return nil, fmt.Errorf("%s was not written: %w. Write all of its JSON, or change cells with edit_file", printable(name), errInvalidNotebook)
	}
	var content io.Reader = strings.NewReader(in.Content)
	if old := existingContent(ctx, view, in.Path); len(old) > 0 {
		data, err := textfile.Rewrite(old, in.Content)
		if err != nil {
			return nil, fmt.Errorf("%s was not changed: %w. To replace it with UTF-8, delete it first", printable(name), err)
		}
		content = bytes.NewReader(data)
	}
	if err := view.Write(ctx, in.Path, content); err != nil {
		return nil, err
	}
	if in.Content == "" && strings.HasSuffix(in.Path, "/") {
		return nil, fmt.Errorf("%s names a folder: write a file in it, and it is made", printable(name))
	}
	if meant, ok := view.FromHost(name); ok {
		return nil, fmt.Errorf("%s is a path of the host, so nothing was written: here that file is %s", printable(name), printable(meant))
	}
	disks := view.DiskMountsNear(name)
	if at := slices.IndexFunc(disks, func(disk gate.MountInfo) bool { return !disk.ReadOnly }); at >= 0 {
		return reply("Wrote " + printable(name) + ". It is kept with this conversation only: real files are under " + disks[at].Path + ".")
	}
	return reply("Wrote " + printable(name) + ".")
}

// existingContent returns the file about to be replaced, or the start of a huge one.
// Writing does not require permission to read, so an unreadable file counts as empty.
func existingContent(ctx context.Context, view *gate.View, path string) []byte {
	file, err := view.Untracked().Open(ctx, path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxEditSize+1))
	return data[:runeBoundary(data, min(len(data), maxEditSize))]
}

type deleteArgs struct {
	Path string `json:"file_path" jsonschema:"Absolute path."`
}

func deleteFile(ctx context.Context, view *gate.View, in deleteArgs) ([]llm.Part, error) {
	in.Path = view.Unalias(ctx, in.Path)
	if err := refuseScratch(ctx, view, in.Path, false); err != nil {
		return nil, err
	}
	if err := view.Remove(ctx, in.Path); err != nil {
		return nil, err
	}
	return reply("Deleted " + printable(in.Path) + ".")
}
