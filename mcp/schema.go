package mcp

import (
	"maps"
	"strings"
)

// upgradeTuples returns a copy of a schema with its tuples in the form of draft 2020-12.
// Anthropic refuses the whole request if any tool has one in the form of draft-07.
func upgradeTuples(value any) any {
	switch value := value.(type) {
	case []any:
		schemas := make([]any, len(value))
		for i, schema := range value {
			schemas[i] = upgradeTuples(schema)
		}
		return schemas
	case map[string]any:
		schema := maps.Clone(value)
		// Only these keywords hold schemas. Others, such as default, hold data.
		for keyword, child := range value {
			switch keyword {
			case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties",
				"unevaluatedProperties", "propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
				schema[keyword] = upgradeTuples(child)
			case "properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas":
				schema[keyword] = upgradeNamed(child)
			case "$ref":
				if ref, ok := child.(string); ok {
					schema[keyword] = upgradeRef(ref)
				}
			}
		}
		if tuple, ok := schema["items"].([]any); ok {
			delete(schema, "items")
			if len(tuple) > 0 { // prefixItems cannot be empty
				schema["prefixItems"] = tuple
			}
			if rest, ok := schema["additionalItems"]; ok {
				schema["items"] = rest
				delete(schema, "additionalItems")
			}
		}
		return schema
	}
	return value
}

func upgradeNamed(value any) any {
	named, ok := value.(map[string]any)
	if !ok {
		return value
	}
	schemas := make(map[string]any, len(named))
	for name, schema := range named {
		schemas[name] = upgradeTuples(schema)
	}
	return schemas
}

// upgradeRef follows the renaming in a reference to an element of a tuple, which
// generators write for a schema that is used twice.
func upgradeRef(ref string) string {
	segments := strings.Split(ref, "/")
	for i := 1; segments[0] == "#" && i < len(segments); i++ {
		switch segments[i] {
		case "properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas":
			i++ // the next is a name, not a keyword
		case "additionalItems":
			segments[i] = "items"
		case "items":
			if i+1 < len(segments) && strings.Trim(segments[i+1], "0123456789") == "" {
				segments[i] = "prefixItems"
			}
		}
	}
	return strings.Join(segments, "/")
}
