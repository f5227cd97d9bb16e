package agentfiles

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
)

// The YAML parser's time and memory grow with the square of the nesting depth.
const (
	maxFrontMatter = 64 << 10
	maxCollections = 2_000
)

// ErrNoFrontMatter is the error for a file that is not meant as a subagent, such as a README.
var ErrNoFrontMatter = errors.New("it has no front matter")

// subagentKeys are the keys of a subagent's front matter, as normalKey gives them.
var subagentKeys = strings.Fields(`name description tools allowedtools disallowedtools model maxturns skills
	permissionmode hooks mcpservers memory isolation background effort color initialprompt`)

func normalKey(key string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(strings.Trim(key, "\"' \t\u00a0")))
}

// parseFrontMatter returns a subagent file's fields, by normalKey, and its body.
func parseFrontMatter(text string) (fields map[string]any, body string, err error) {
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if strings.TrimSpace(first) != "---" {
		return nil, "", ErrNoFrontMatter
	}
	end := 0
	for line := range strings.Lines(rest) {
		if strings.TrimRight(line, " \t\n") == "---" {
			fields, err = parseFields(rest[:end])
			return fields, strings.TrimSpace(rest[end+len(line):]), err
		}
		if end += len(line); end > maxFrontMatter {
			break
		}
	}
	return nil, "", fmt.Errorf("its front matter does not end within %d KiB: close it with a line of ---", maxFrontMatter>>10)
}

func parseFields(front string) (map[string]any, error) {
	front = strings.ReplaceAll(front, "\u00a0", " ")
	if strings.Count(front, "[")+strings.Count(front, "{")+strings.Count(front, "- ")+strings.Count(front, "? ") > maxCollections {
		return nil, fmt.Errorf("its front matter has over %d lists, items and maps", maxCollections)
	}
	items, ok := parseYAML(front)
	if !ok {
		items = parseEachField(front)
	}
	fields := map[string]any{}
	for _, item := range items {
		typed, _ := item.Key.(string)
		key := normalKey(typed)
		if _, twice := fields[key]; twice && key != "color" && slices.Contains(subagentKeys, key) {
			return nil, fmt.Errorf("its front matter has %s twice: remove one", typed)
		}
		fields[key] = item.Value
	}
	return fields, nil
}

func parseYAML(text string) (items yaml.MapSlice, ok bool) {
	defer func() { _ = recover() }() // an untrusted file must not crash the process through a bug in the parser
	err := yaml.Unmarshal([]byte(text), &items)
	return items, err == nil
}

// parseEachField reads front matter that is not valid YAML, as it often is not when a
// description has colons or examples. Each known key starts a field, which is read as
// YAML if it can be, and is otherwise taken as typed.
func parseEachField(front string) (items yaml.MapSlice) {
	var starts []int
	at := 0
	for line := range strings.Lines(front) {
		// An indented key counts too if it restricts, since missing one would widen the subagent's powers.
		key, _, found := strings.Cut(line, ":")
		indented := strings.TrimLeft(key, " \t") != key
		if key = normalKey(key); found && slices.Contains(subagentKeys, key) && (!indented || strings.HasSuffix(key, "tools") || key == "permissionmode") {
			starts = append(starts, at)
		}
		at += len(line)
	}
	for i, start := range starts {
		end := len(front)
		if i+1 < len(starts) {
			end = starts[i+1]
		}
		key, typed, _ := strings.Cut(front[start:end], ":")
		item := yaml.MapItem{Key: key, Value: strings.ReplaceAll(strings.TrimSpace(typed), `\n`, "\n")}
		if parsed, ok := parseYAML("key: " + typed); ok && len(parsed) > 0 {
			if _, isText := parsed[0].Value.(string); isText || normalKey(key) != "description" {
				item.Value = parsed[0].Value
			}
		}
		items = append(items, item)
	}
	return items
}

// scalar returns a value as text, or "" if it is a list or a mapping.
func scalar(value any) string {
	switch value.(type) {
	case string, bool, int, int64, uint64, float64:
		return strings.TrimSpace(fmt.Sprint(value))
	}
	return ""
}

// list returns the items of a YAML list, or those of text in which commas or spaces
// outside parentheses separate them. It fails for anything else.
func list(value any) (items []string, ok bool) {
	values, isList := value.([]any)
	if !isList {
		values = []any{value}
	}
	for _, value := range values {
		text, isText := value.(string)
		if !isText {
			return nil, false
		}
		start, depth := 0, 0
		for i, r := range text {
			switch {
			case r == '(':
				depth++
			case r == ')':
				depth--
			case depth <= 0 && strings.ContainsRune(", \t\n[]\"'", r):
				items, start = append(items, text[start:i]), i+1
			}
		}
		items = append(items, text[start:])
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" || item == "-" }), true
}
