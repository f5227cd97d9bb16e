package gate

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/policy"
)

// maxMemorySize limits a memory file, which is read whole to search it for
// credentials.
const maxMemorySize = 8 << 20

// isInstructions reports whether a file is loaded for work in its folder, even if it is not listed as memory.
func isInstructions(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains([]string{"agents.md", "agents.override.md", "claude.md", "claude.local.md"}, path.Base(name)) ||
		strings.Contains(name, "/.claude/rules/") && path.Ext(name) == ".md"
}

// isMemory reports whether any name of p is that of a memory file, which is
// loaded into prompts.
func (v *View) isMemory(p resolvedPath) bool {
	is := func(name string) bool {
		m := v.w.gate.mountOf(name)
		return isInstructions(name) ||
			slices.ContainsFunc(v.w.gate.memory, func(memory string) bool { return m.contains(memory, name) })
	}
	return is(p.requested) || is(p.path) || slices.ContainsFunc(v.aliases(policy.Write, p.path), func(a alias) bool { return is(a.path) })
}

// judgeMemory reads and returns a memory file's new content, and denies the
// write if it adds a credential. A credential that is already in the file does
// not block other edits.
func (v *View) judgeMemory(ctx context.Context, p resolvedPath, content io.Reader) (string, policy.Verdict, error) {
	var text strings.Builder
	if content != nil {
		if _, err := io.Copy(&text, io.LimitReader(content, maxMemorySize+1)); err != nil {
			return "", policy.Verdict{}, pathError("write", p.requested, err)
		}
	}
	if text.Len() > maxMemorySize {
		return "", denial(policy.Write, p.requested, fmt.Sprintf("a memory file may hold at most %d MiB", maxMemorySize>>20)), nil
	}
	kind, line, found := secret.Find(decodeMemory(text.String()))
	if found && p.exists && p.Mode.IsRegular() && v.readable(p) {
		old, err := v.w.readAll(ctx, p.path, p.item, maxMemorySize)
		if err != nil {
			return "", policy.Verdict{}, err
		}
		kind, line, found = secret.Find(addedLines(decodeMemory(old), decodeMemory(text.String())))
	}
	if !found {
		return text.String(), policy.Verdict{}, nil
	}
	const rule = "memory must not hold credentials, and line %d looks like one (%s); say where it is kept instead"
	return text.String(), denial(policy.Write, p.requested, fmt.Sprintf(rule, line, kind)), nil
}

// decodeMemory decodes a memory file as the prompt loader does, including from
// UTF-16.
func decodeMemory(content string) string {
	if text, err := textfile.Decode([]byte(content)); err == nil {
		return text
	}
	return content
}

// addedLines returns text with the lines that are also in old made blank, so
// that line numbers are kept.
func addedLines(old, text string) string {
	count := map[string]int{}
	for line := range strings.Lines(old) {
		count[strings.TrimSpace(line)]++
	}
	var added strings.Builder
	for line := range strings.Lines(text) {
		if key := strings.TrimSpace(line); count[key] > 0 {
			count[key]--
			line = "\n"
		}
		added.WriteString(line)
	}
	return added.String()
}

// judgeMemoryLink denies a staged link that has a memory file's name and points
// to a file with a credential.
func (v *View) judgeMemoryLink(ctx context.Context, name string) (policy.Verdict, error) {
	link := resolvedPath{requested: name, path: name}
	if !v.isMemory(link) {
		return policy.Verdict{}, nil
	}
	to, err := v.resolve(ctx, policy.Read, name, true)
	if err != nil || to.verdict.Mode != policy.Allow || !to.exists || !to.Mode.IsRegular() {
		return policy.Verdict{}, nil // no prompt will read it either
	}
	r, err := v.w.content(ctx, to.path, to.item)
	if err != nil {
		return policy.Verdict{}, err
	}
	defer r.Close()
	_, verdict, err := v.judgeMemory(ctx, link, r)
	return verdict, err
}
