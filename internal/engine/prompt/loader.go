package prompt

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
)

const (
	maxHops         = 4
	maxInstructions = 500 // files that one loader reads
)

// An instruction is a memory file, a folder's instructions, a rule, or an import.
type instruction struct {
	path, text string
	err        error // why the file has no text
	// heading tells the model where the text applies, if that is not everywhere.
	heading string
}

// key is the same for a file and for its links and copies in the same project folder.
func (in instruction) key() string {
	identity := projectOf(in.path) + "\x00" + strings.TrimSpace(in.text)
	if strings.TrimSpace(in.text) == "" {
		identity = in.path
	}
	sum := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%x", sum[:16])
}

// projectOf returns the folder that a file or folder of instructions is about.
func projectOf(name string) string {
	for _, own := range []string{"/.claude/", "/.deepagents/"} {
		if i := strings.LastIndex(name, own); i >= 0 {
			return path.Clean(name[:i+1])
		}
	}
	return path.Dir(name)
}

// A loader collects instructions and what they import, each once and in order.
type loader struct {
	view     *reader
	files    []instruction
	warnings []string
	tooDeep  map[string]string // a warning by path, unless a shorter way to it is found
	hops     map[string]int    // the fewest imports by which each path was reached
	keys     map[string]bool   // of files
}

func newLoader(view *reader) *loader {
	return &loader{view: view, hops: map[string]int{}, keys: map[string]bool{}, tooDeep: map[string]string{}}
}

func (l *loader) warn(format string, values ...any) {
	l.warnings = append(l.warnings, fmt.Sprintf(format, values...))
}

// problems returns the first warnings.
func (l *loader) problems() []string {
	all := slices.Concat(l.warnings, slices.Sorted(maps.Values(l.tooDeep)))
	return all[:min(len(all), maxProblems)]
}

// add appends a file that was reached by the given number of imports, and then what it imports.
func (l *loader) add(ctx context.Context, file instruction, hops int) {
	before, reached := l.hops[file.path]
	if reached && before <= hops {
		return
	}
	l.hops[file.path] = hops
	delete(l.tooDeep, file.path)
	if !reached {
		key := file.key()
		if l.keys[key] {
			return
		}
		l.keys[key], l.files = true, append(l.files, file)
	}
	for _, name := range References(file.text[:min(len(file.text), maxMemory)]) {
		if err := l.addImport(ctx, file.path, name, hops+1); err != nil {
			l.warn("@%s in %s was not loaded: %v", name, file.path, err)
		}
	}
}

// addImport follows one @name. Unless name is plainly meant as a file, leading
// nowhere is no error: it is a package, a person or a decorator.
func (l *loader) addImport(ctx context.Context, from, name string, hops int) error {
	if strings.HasPrefix(name, "~/") {
		return errors.New("the agent has no home folder: mount the file's folder, and import it by that path")
	}
	target := path.Clean(name)
	if !path.IsAbs(name) {
		target = path.Join(path.Dir(from), name)
	} else if inMount, ok := l.view.FromHost(target); ok {
		target = inMount
	}
	if before, reached := l.hops[target]; reached && before <= hops {
		return nil
	}
	info, err := l.view.Stat(ctx, target)
	_, denied := errors.AsType[*gate.DeniedError](err)
	switch meant := isMarkdown(name) || strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../"); {
	case errors.Is(err, fs.ErrNotExist) && meant:
		return fmt.Errorf("there is no file %s", target)
	case denied && NamesFile(name), err != nil && meant:
		return err
	case err != nil || !info.Mode.IsRegular():
		return nil //nolint:nilerr // it is prose
	case hops > maxHops:
		l.tooDeep[target] = fmt.Sprintf("@%s in %s was not loaded: imports are followed %d deep: import it from an earlier file", name, from, maxHops)
		return nil
	case len(l.hops) >= maxInstructions:
		return fmt.Errorf("at most %d files are loaded", maxInstructions)
	}
	text, err := l.view.readText(ctx, target)
	if err == nil {
		l.add(ctx, instruction{path: target, text: text, heading: "This file is imported by " + inline(from) + "."}, hops)
	}
	return err
}

// override returns the AGENTS.override.md that replaces the file at name, if name
// is an AGENTS.md and there is one with any text.
func (l *loader) override(ctx context.Context, name string) (override, text string) {
	dir, ok := strings.CutSuffix(name, "/AGENTS.md")
	if !ok {
		return "", ""
	}
	override = dir + "/AGENTS.override.md"
	text, err := l.view.readText(ctx, override)
	if _, denied := errors.AsType[*gate.DeniedError](err); err != nil && !denied && l.view.isFile(ctx, override) {
		l.warn("%s was not loaded: %v", override, err)
	}
	if strings.TrimSpace(text) == "" {
		return "", ""
	}
	return override, text
}
