package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Digest returns a hash of the set. Sets with the same digest give the same
// verdicts.
func (s *Set) Digest() string {
	sum := sha256.New()
	for _, e := range s.entries {
		fmt.Fprintf(sum, "%d %d %q %q %t\n", e.ops, e.mode, e.glob, e.text, s.ignoresCase)
		if e.acceptEdits {
			fmt.Fprintln(sum, "accept_edits")
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}
