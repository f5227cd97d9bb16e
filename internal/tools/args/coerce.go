package args

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paddock/paddock/internal/text/suggest"
)

const maxProblems = 8

// A coercer walks a value and its schema together. It converts values whose
// meaning is unambiguous, such as "5" for 5, and collects the remaining problems.
type coercer struct{ problems []string }

func (c *coercer) report(format string, values ...any) {
	if len(c.problems) < maxProblems {
		c.problems = append(c.problems, fmt.Sprintf(format, values...))
	}
}

func (c *coercer) object(s *jsonschema.Schema, object map[string]any, prefix string) {
	closed := s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil
	for _, name := range slices.Sorted(maps.Keys(object)) {
		property, known := s.Properties[name]
		switch {
		case known && object[name] == nil && !slices.Contains(s.Required, name):
			delete(object, name)
		case known:
			object[name] = c.value(property, object[name], prefix+name)
		case closed:
			hint := ""
			if near, ok := suggest.Nearest(name, s.PropertyOrder); ok {
				hint = fmt.Sprintf(" (did you mean %q?)", prefix+near)
			}
			c.report("there is no argument %.80q%s", prefix+name, hint)
		case s.AdditionalProperties != nil:
			object[name] = c.value(s.AdditionalProperties, object[name], prefix+name)
		}
	}
	for _, name := range s.Required {
		if _, ok := object[name]; !ok {
			c.report("%q is missing", prefix+name)
		}
	}
}

func (c *coercer) value(s *jsonschema.Schema, given any, name string) any {
	want := types(s)
	value := given
	if text, ok := value.(string); ok && len(want) > 0 && !slices.Contains(want, "string") {
		if lower := strings.ToLower(text); lower == "true" || lower == "false" {
			text = lower
		}
		if parsed, ok := parse([]byte(text)); ok {
			value = parsed
		}
	}
	if number, ok := value.(json.Number); ok && slices.Contains(want, "integer") && typeOf(number) == "number" {
		if f, err := number.Float64(); err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			value = json.Number(strconv.FormatInt(int64(f), 10))
		}
	}
	got := typeOf(value)
	fits := len(want) == 0 || slices.Contains(want, got) || got == "integer" && slices.Contains(want, "number")
	if !fits || got == "string" && s.Enum != nil && !slices.Contains(s.Enum, value) {
		c.report("%.80q must be %s, not %s", name, describe(s), show(given))
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		c.object(s, value, name+".")
	case []any:
		for i := 0; s.Items != nil && i < len(value); i++ {
			value[i] = c.value(s.Items, value[i], fmt.Sprintf("%s[%d]", name, i))
		}
	}
	return value
}

func typeOf(value any) string {
	switch value := value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case json.Number:
		if strings.ContainsAny(string(value), ".eE") {
			return "number"
		}
		return "integer"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "null"
}

func show(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return fmt.Sprintf("the string %.40q", value)
	case []any, map[string]any:
		return "an " + typeOf(value)
	}
	return fmt.Sprintf("%.40s", fmt.Sprint(value))
}

// describe formats a schema like a TypeScript type, which models read well.
func describe(s *jsonschema.Schema) string {
	switch {
	case s.Enum != nil:
		choices := make([]string, len(s.Enum))
		for i, choice := range s.Enum {
			choices[i] = fmt.Sprintf("%#v", choice)
		}
		return strings.Join(choices, " | ")
	case s.Items != nil:
		return "[" + describe(s.Items) + ", ...]"
	case len(s.Properties) > 0:
		return signature(s)
	case len(types(s)) == 0:
		return "any"
	}
	return types(s)[len(types(s))-1] // "null" comes first
}

func signature(s *jsonschema.Schema) string {
	var fields []string
	for _, name := range s.PropertyOrder {
		mark := "?"
		if slices.Contains(s.Required, name) {
			mark = ""
		}
		fields = append(fields, name+mark+": "+describe(s.Properties[name]))
	}
	return "{" + strings.Join(fields, ", ") + "}"
}
