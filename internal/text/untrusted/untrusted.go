// Package untrusted marks text from outside, so that a model can tell where it ends.
package untrusted

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Wrap puts text between two tags. Their name holds the text's hash, so the text
// cannot hold the closing tag, and the same text always gives the same result.
func Wrap(text string) string {
	text = strings.ReplaceAll(text, "</untrusted", `<\/untrusted`) // nor one that looks like it
	tag := fmt.Sprintf("untrusted-%.8x", sha256.Sum256([]byte(text)))
	return "<" + tag + ">\n" + text + "\n</" + tag + ">"
}
