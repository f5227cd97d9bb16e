package builtin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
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
	var content io.Reader = strings.NewReader(in.Content)
	if mark := existingMark(ctx, view, in.Path); mark != textfile.NoBOM {
		encoded, err := mark.Encode([]byte(strings.TrimPrefix(in.Content, "\uFEFF")))
		if err != nil {
			return nil, err
		}
		content = bytes.NewReader(encoded)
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

// existingMark returns the byte order mark of the file about to be replaced.
// Writing does not require permission to read, so an unreadable file counts as having no mark.
func existingMark(ctx context.Context, view *gate.View, path string) textfile.BOM {
	file, err := view.Untracked().Open(ctx, path)
	if err != nil {
		return textfile.NoBOM
	}
	defer file.Close()
	head := make([]byte, textfile.BOMSize)
	n, _ := io.ReadFull(file, head)
	return textfile.BOMOf(head[:n])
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
