package prompt

import (
	"context"
	"fmt"
	"io"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/text/textfile"
)

// Limits on what is read, in bytes. Links let a small repository hold a thousand large files.
const (
	maxFileSize = 10 << 20
	maxRead     = 32 << 20 // by one reader
)

// A reader reads the files of one search for instructions, skills or commands.
type reader struct {
	*gate.View
	read int // bytes so far
}

func newReader(view *gate.View) *reader { return &reader{View: view.Untracked()} }

func (r *reader) isFolder(ctx context.Context, name string) bool {
	info, err := r.Stat(ctx, name)
	return err == nil && info.Mode.IsDir()
}

func (r *reader) isFile(ctx context.Context, name string) bool {
	info, err := r.Stat(ctx, name)
	return err == nil && info.Mode.IsRegular()
}

func (r *reader) readText(ctx context.Context, name string) (string, error) {
	file, err := r.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if r.read >= maxRead {
		return "", fmt.Errorf("the files before it reach the limit of %d MiB in all: shorten them", maxRead>>20)
	}
	data, err := io.ReadAll(io.LimitReader(r.Masker().Reader(file), maxFileSize+1))
	if r.read += len(data); err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("the file is over %d MiB: shorten it", maxFileSize>>20)
	}
	return textfile.Decode(data)
}
