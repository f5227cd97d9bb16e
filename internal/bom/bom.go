// Package bom remembers a file's byte order mark, so that text read as UTF-8
// can be written back the way it was saved.
package bom

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// A Mark is the bytes of a byte order mark.
type Mark string

// The marks.
const (
	None    Mark = ""
	UTF8    Mark = "\xef\xbb\xbf"
	UTF16LE Mark = "\xff\xfe"
	UTF16BE Mark = "\xfe\xff"
)

// HeadSize is how much of a file [Of] looks at.
const HeadSize = 4

// Of returns the mark with which a file begins.
func Of(head []byte) Mark {
	for _, mark := range [...]Mark{UTF8, UTF16LE, UTF16BE} {
		// UTF-32's mark begins like UTF-16's.
		if bytes.HasPrefix(head, []byte(mark)) && !bytes.HasPrefix(head, []byte(UTF16LE+"\x00\x00")) {
			return mark
		}
	}
	return None
}

// Wide reports whether the mark is one of UTF-16.
func (m Mark) Wide() bool { return m == UTF16LE || m == UTF16BE }

// Encoding returns the encoding of what follows the mark. UTF-8 passes through
// untouched, invalid bytes included.
func (m Mark) Encoding() encoding.Encoding {
	switch m {
	case UTF16LE:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case UTF16BE:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

// Encode returns the bytes of a file that has this mark and this text.
func (m Mark) Encode(text []byte) ([]byte, error) {
	body, err := m.Encoding().NewEncoder().Bytes(text)
	return append([]byte(m), body...), err
}
