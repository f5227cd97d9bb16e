package catalog

import "strings"

// Lists reports whether a provider serves a model under exactly this name, such as "anthropic:claude-opus-5-5".
func Lists(name string) bool {
	prefix, id, _ := strings.Cut(name, ":")
	for listed := range rows(sourceOf(prefix, ""), id) {
		if listed == id {
			return true
		}
	}
	return false
}
