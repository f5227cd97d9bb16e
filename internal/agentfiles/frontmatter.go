package agentfiles

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/paddock/paddock/internal/text/frontmatter"
)

// subagentKeys are the keys of a subagent's front matter, as normalKey gives them.
var subagentKeys = strings.Fields(`name description tools allowedtools disallowedtools model maxturns skills
	permissionmode hooks mcpservers memory isolation background effort color initialprompt`)

func normalKey(key string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(strings.Trim(key, "\"' \t\u00a0")))
}

// parseFrontMatter returns a subagent file's fields, by normalKey, and its body.
func parseFrontMatter(text string) (fields map[string]any, body string, err error) {
	front, body, err := frontmatter.Split(text)
	if err != nil {
		return nil, "", err
	}
	front = strings.ReplaceAll(front, "\u00a0", " ")
	var items yaml.MapSlice
	if err := frontmatter.Decode(front, &items); errors.Is(err, frontmatter.ErrTooComplex) {
		return nil, "", err
	} else if err != nil {
		items = parseEachField(front)
	}
	fields = map[string]any{}
	for _, item := range items {
		typed, _ := item.Key.(string)
		key := normalKey(typed)
		if _, twice := fields[key]; twice && key != "color" && slices.Contains(subagentKeys, key) {
			return nil, "", fmt.Errorf("its front matter has %s twice: remove one", typed)
		}
		fields[key] = item.Value
	}
	return fields, strings.TrimSpace(body), nil
}

// parseEachField reads front matter that is not valid YAML, as it often is not when a
// description has colons or examples. Each known key starts a field, which is read as
// YAML if it can be, and is otherwise taken as typed. The repairs that skills get would
// not do here, because they can make a restriction part of the description.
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
		var parsed yaml.MapSlice
		if frontmatter.Decode("key: "+typed, &parsed) == nil && len(parsed) > 0 {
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
