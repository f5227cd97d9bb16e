package suggest

import (
	"fmt"
	"strings"
)

// From ends a message about an unknown word: with the nearest candidate, or else with all.
func From(word string, candidates []string) string {
	if nearest, ok := Nearest(word, candidates); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "use one of " + strings.Join(candidates, ", ")
}
