// Package textfile decodes text files in the encodings that editors save.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"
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

// ErrTooLarge is wrapped by the error of [Read] for a text that exceeds its limit.
var ErrTooLarge = errors.New("it is larger than the limit")

// Read reads at most limit bytes from r, and decodes them as [Decode] does.
func Read(r io.Reader, limit int64) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return "", err
	}
	if int64(len(data)) > limit {
		return "", fmt.Errorf("%w of %g MiB", ErrTooLarge, float64(limit)/(1<<20))
	}
	return Decode(data)
}

// ReadFile is [Read] for a file on the host.
func ReadFile(name string, limit int64) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return Read(file, limit)
}
