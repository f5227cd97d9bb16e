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

// maxMemorySize bounds what is held to be searched for credentials.
const maxMemorySize = 8 << 20

// isMemory reports whether a place has a name by which it goes into prompts.
func (v *View) isMemory(p place) bool {
	is := func(name string) bool {
		m := v.w.gate.mountOf(name)
		return strings.EqualFold(path.Base(name), "AGENTS.md") ||
			slices.ContainsFunc(v.w.gate.memory, func(memory string) bool { return m.holds(memory, name) })
	}
	return is(p.named) || is(p.path) || slices.ContainsFunc(v.aliases(policy.Write, p.path), func(a alias) bool { return is(a.path) })
}

// judgeMemory reads a memory file's new content, and denies it if it adds a
// credential. One that is there already does not stop other edits.
func (v *View) judgeMemory(ctx context.Context, p place, content io.Reader) (string, policy.Verdict, error) {
	var text strings.Builder
	if content != nil {
		if _, err := io.Copy(&text, io.LimitReader(content, maxMemorySize+1)); err != nil {
			return "", policy.Verdict{}, pathError("write", p.named, err)
		}
	}
	if text.Len() > maxMemorySize {
		return "", denial(policy.Write, p.named, fmt.Sprintf("a memory file may hold at most %d MiB", maxMemorySize>>20)), nil
	}
	kind, line, found := secret.Find(asLoaded(text.String()))
	if found && p.exists && p.Mode.IsRegular() && v.readable(p) {
		old, err := v.w.readAll(ctx, p.path, p.item, maxMemorySize)
		if err != nil {
			return "", policy.Verdict{}, err
		}
		kind, line, found = secret.Find(addedLines(asLoaded(old), asLoaded(text.String())))
	}
	if !found {
		return text.String(), policy.Verdict{}, nil
	}
	const rule = "memory must not hold credentials, and line %d looks like one (%s); say where it is kept instead"
	return text.String(), denial(policy.Write, p.named, fmt.Sprintf(rule, line, kind)), nil
}

// asLoaded returns a memory file's text as a prompt would get it, from UTF-16 too.
func asLoaded(content string) string {
	if text, err := textfile.Decode([]byte(content)); err == nil {
		return text
	}
	return content
}

// addedLines returns text with the lines that old has too left blank.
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

// judgeMemoryLink denies a staged link that would make a memory file of one that holds a credential.
func (v *View) judgeMemoryLink(ctx context.Context, name string) (policy.Verdict, error) {
	link := place{named: name, path: name}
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
