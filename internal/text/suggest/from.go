package suggest

import (
	"fmt"
	"strings"
)

// From returns the hint for an error about an unknown word. The hint suggests the
// nearest candidate or, if none is close, lists them all.
func From(word string, candidates []string) string {
	if nearest, ok := Nearest(word, candidates); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "use one of " + strings.Join(candidates, ", ")
}
