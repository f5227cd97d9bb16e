package prompt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/text/textfile"
)

// Size limits for each file, in bytes.
const (
	largeMemory = 32 << 10  // a larger file causes a warning
	maxMemory   = 128 << 10 // a larger file is truncated
	maxFileSize = 10 << 20  // a larger file is not loaded
)

// A MemoryFile is the part of a memory file that was loaded.
type MemoryFile struct{ Path, Content string }

func (p *Prompt) loadMemory(ctx context.Context, view *gate.View, in Input, out *writer) {
	limit := min(cmp.Or(max(in.MemoryLimit, 0), maxMemory), maxMemory)
	for i, name := range in.Memory {
		if slices.Contains(in.Memory[:i], name) {
			continue
		}
		text, err := readText(ctx, view, name)
		text, warning := fitMemory(name, text, err, limit)
		if err == nil {
			p.Memory = append(p.Memory, MemoryFile{name, text})
		}
		if warning != "" {
			p.Warnings = append(p.Warnings, warning)
		}
		out.memory(name, text, warning)
	}
}

// Nested returns, as text for the model, each AGENTS.md in or above the touched
// paths, outermost first. It loads at most limit bytes in all.
//
// Nested skips a file if seen returns true for its path; the caller keeps track
// of those. It also skips, without a warning, a file that the agent may not
// read.
func Nested(ctx context.Context, view *gate.View, touched []string, limit int, seen func(path string) bool) (text string, paths, warnings []string) {
	var candidates []string
	for _, name := range touched {
		dir, err := rules.Clean(name)
		for done := err != nil; !done; dir, done = path.Dir(dir), dir == "/" {
			candidates = append(candidates, strings.TrimSuffix(dir, "/")+"/")
		}
	}
	slices.Sort(candidates) // the trailing slash sorts a folder before its contents

	var contents []string
	var errs []error
	view = view.Untracked()
	for _, dir := range slices.Compact(candidates) {
		name := dir + "AGENTS.md"
		if seen(name) {
			continue
		}
		if info, err := view.Stat(ctx, name); err != nil || !info.Mode.IsRegular() {
			continue
		}
		content, err := readText(ctx, view, name)
		if _, denied := errors.AsType[*gate.DeniedError](err); denied || ctx.Err() != nil {
			continue
		}
		paths, contents, errs = append(paths, name), append(contents, content), append(errs, err)
	}

	var out writer
	limit = min(fairShare(contents, limit), largeMemory)
	for i, name := range paths {
		content, warning := fitMemory(name, contents[i], errs[i], limit)
		if warning != "" {
			warnings = append(warnings, warning)
		}
		dir, _ := path.Split(name)
		out.paragraph("These instructions apply to work in " + inline(dir) + ". Where they differ from those of a folder above, they win.")
		out.memory(name, content, warning)
	}
	return out.String(), paths, warnings
}

// fairShare returns the size to which each text must be limited for all of them
// to fit in total bytes. Bytes that short texts do not use are shared among the
// longer ones.
func fairShare(texts []string, total int) int {
	texts = slices.SortedFunc(slices.Values(texts), func(a, b string) int { return len(a) - len(b) })
	left := total
	for i, text := range texts {
		if share := left / (len(texts) - i); len(text) > share {
			return share
		}
		left -= len(text)
	}
	return total
}

func readText(ctx context.Context, view *gate.View, name string) (string, error) {
	file, err := view.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(view.Masker().Reader(file), maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("the file is over %d MiB: shorten it", maxFileSize>>20)
	}
	return textfile.Decode(data)
}

// fitMemory returns the part of a memory file to load, and a warning if there
// is one.
func fitMemory(name, text string, readErr error, limit int) (loaded, warning string) {
	switch {
	case errors.Is(readErr, fs.ErrNotExist):
		return "", fmt.Sprintf("memory file %s does not exist yet", name)
	case readErr != nil:
		return "", fmt.Sprintf("memory file %s was not loaded: %v", name, readErr)
	case len(text) > limit:
		loaded = text[:strings.LastIndexByte(text[:limit], '\n')+1]
		lines := strings.Count(loaded, "\n")
		return loaded, fmt.Sprintf("memory file %s has %d bytes, over the limit of %d, so only its first %d lines were loaded: shorten it; read_file with offset=%[4]d shows the rest",
			name, len(text), limit, lines)
	case len(text) > largeMemory:
		return text, fmt.Sprintf("memory file %s has %d bytes and was loaded whole, but every request pays for it: keep it under %d", name, len(text), largeMemory)
	}
	return text, ""
}

func (w *writer) memory(name, text, warning string) {
	w.paragraph("<" + memoryTag + ` path="` + html.EscapeString(inline(name)) + `">`)
	if text = strings.TrimRight(strings.TrimLeft(text, "\n"), " \t\n"); text != "" {
		w.line(escapeTags(text))
	}
	w.line("</", memoryTag, ">")
	if warning != "" {
		w.line("[Warning: ", inline(warning), ".]")
	}
}
