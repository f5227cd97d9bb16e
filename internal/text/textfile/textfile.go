// Package textfile decodes text files in the encodings that editors save.
package textfile

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file's text with LF line endings. The file must be UTF-8,
// unless it starts with a UTF-16 byte order mark.
func Decode(data []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("decode text: %w", err)
	}
	text := string(decoded)
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", errors.New("the file is not UTF-8 text: save it with the encoding UTF-8")
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), nil
}
