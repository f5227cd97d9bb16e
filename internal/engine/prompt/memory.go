package prompt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Size limits for each file, in bytes.
const (
	largeMemory = 32 << 10  // a larger file causes a warning
	maxMemory   = 128 << 10 // a larger file is truncated
)

// maxAllMemory limits the memory files together, in bytes.
const maxAllMemory = 1 << 20

// A MemoryFile is the part of a memory file that was loaded.
type MemoryFile struct{ Path, Content string }

// loadMemory writes the listed files, the rules that always apply, and their imports.
func (p *Prompt) loadMemory(ctx context.Context, view *reader, in Input, out *writer) {
	l := newLoader(view)
	for _, name := range in.Memory {
		name = path.Clean(name)
		if override, text := l.override(ctx, name); override != "" {
			l.warn("%s is loaded in place of %s", override, name)
			l.add(ctx, instruction{path: override, text: text}, 0)
			continue
		}
		text, err := view.readText(ctx, name)
		if err != nil && view.isFolder(ctx, name) {
			p.Folders.listed = append(p.Folders.listed, l.addRules(ctx, name, "")...)
			p.Folders.inPrompt[name] = true
		} else {
			l.add(ctx, instruction{path: name, text: text, err: err}, 0)
		}
	}

	limit := min(fairShare(l.files, min(cmp.Or(max(in.MemoryLimit, 0), maxAllMemory), maxAllMemory)), maxMemory)
	for _, file := range l.files {
		text, warning := fitMemory(file.path, file.text, file.err, limit)
		if file.err == nil {
			p.Memory = append(p.Memory, MemoryFile{file.path, text})
		}
		if warning != "" {
			p.Warnings = append(p.Warnings, warning)
		}
		p.Folders.inPrompt[file.path], p.Folders.inPrompt[file.key()] = true, true
		out.memory(file.path, text, warning)
	}
	for _, warning := range l.problems() {
		p.Warnings = append(p.Warnings, warning)
		out.warning(warning)
	}
}

// fairShare returns the size to which each text must be limited for all of them
// to fit in total bytes. Bytes that short texts do not use are shared among the
// longer ones.
func fairShare(files []instruction, total int) int {
	files = slices.SortedFunc(slices.Values(files), func(a, b instruction) int { return len(a.text) - len(b.text) })
	left := total
	for i, file := range files {
		if share := left / (len(files) - i); len(file.text) > share {
			return share
		}
		left -= len(file.text)
	}
	return total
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
		w.warning(warning)
	}
}

func (w *writer) warning(text string) { w.line("[Warning: ", inline(text), ".]") }
