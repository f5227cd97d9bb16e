package prompt

import (
	"context"
	"errors"
	"path"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/gate"
)

// Folders loads the instructions that apply to only some of the files: those that
// folders hold, and rules with paths. It is safe for concurrent use.
type Folders struct {
	inPrompt map[string]bool // the paths and keys of what the system prompt has
	listed   []ruleFile      // from the folders under memory

	mu    sync.Mutex
	done  map[string]bool // the folders that were searched, and the rules and keys that were returned
	found []ruleFile      // from the searched folders
}

// An Access is what one tool call or one prompt has used, by clean paths.
type Access struct{ Folders, Files []string }

// Load returns, as text for the model, the instructions for what was accessed,
// outermost first. It loads at most limit bytes in all.
//
// Each file has a key that follows from its text. Load returns the keys of the files
// in text, and leaves out a file if seen returns true for its key. It also skips,
// without a warning, a folder's file that the agent may not read.
func (f *Folders) Load(ctx context.Context, view *gate.View, access Access, limit int, seen func(key string) bool) (text string, keys, warnings []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := newLoader(newReader(view))
	for _, dir := range withParents(access.Folders) {
		if f.isNew(dir) {
			f.search(ctx, l, dir)
		}
	}
	for _, rule := range slices.Concat(f.listed, f.found) {
		if !f.done[rule.path] && slices.ContainsFunc(access.Files, rule.matches) && f.isNew(rule.path) {
			l.add(ctx, rule.instruction, 0)
		}
	}
	files := slices.DeleteFunc(l.files, func(file instruction) bool {
		key := file.key()
		return f.inPrompt[file.path] || f.inPrompt[key] || !f.isNew(key) || seen(key)
	})
	if len(files) == 0 {
		return "", nil, l.problems()
	}

	var out writer
	limit = min(fairShare(files, limit), largeMemory)
	heading := ""
	for _, file := range files {
		content, warning := fitMemory(file.path, file.text, file.err, limit)
		if warning != "" {
			warnings = append(warnings, warning)
		}
		if file.heading != heading {
			heading = file.heading
			out.paragraph(heading)
		}
		out.memory(file.path, content, warning)
		keys = append(keys, file.key())
	}
	for _, warning := range l.problems() {
		warnings = append(warnings, warning)
		out.warning(warning)
	}
	return out.String(), keys, warnings
}

// Reset forgets what was loaded, for when the model can no longer see it.
func (f *Folders) Reset() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.done, f.found = nil, nil
}

func (f *Folders) isNew(name string) bool {
	if f.done == nil {
		f.done = map[string]bool{}
	}
	done := f.done[name]
	f.done[name] = true
	return !done
}

// search adds the instructions of one folder, whose name ends in a slash.
func (f *Folders) search(ctx context.Context, l *loader, dir string) {
	heading := "These instructions apply to work in " + inline(dir) + ". Where they differ from those of a folder above, they win."
	add := func(name string) {
		if f.inPrompt[name] || !l.view.isFile(ctx, name) {
			return
		}
		text, err := l.view.readText(ctx, name)
		if _, denied := errors.AsType[*gate.DeniedError](err); !denied && ctx.Err() == nil {
			l.add(ctx, instruction{name, text, err, heading}, 0)
		}
	}
	if override, _ := l.override(ctx, dir+"AGENTS.md"); override != "" {
		add(override)
	} else {
		add(dir + "AGENTS.md")
	}
	add(dir + "CLAUDE.md")
	if l.view.isFolder(ctx, dir+".claude") {
		add(dir + ".claude/CLAUDE.md")
		if rules := dir + ".claude/rules"; !f.inPrompt[rules] && l.view.isFolder(ctx, rules) {
			f.found = append(f.found, l.addRules(ctx, rules, heading)...)
		}
	}
	add(dir + "CLAUDE.local.md")
}

// withParents returns folders and those above them, each with a slash at its end,
// which sorts a folder before its contents.
func withParents(folders []string) (all []string) {
	for _, dir := range folders {
		for done := !path.IsAbs(dir); !done; dir, done = path.Dir(dir), dir == "/" {
			all = append(all, withSlash(dir))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
