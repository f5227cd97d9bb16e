package textfile

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// A BOM is a byte order mark. Keeping it lets text that was read as UTF-8 be
// written back in the encoding that the file had.
type BOM string

// The byte order marks that [BOMOf] recognises.
const (
	NoBOM   BOM = ""
	UTF8    BOM = "\xef\xbb\xbf"
	UTF16LE BOM = "\xff\xfe"
	UTF16BE BOM = "\xfe\xff"
)

// BOMSize is the number of leading bytes that [BOMOf] needs.
const BOMSize = 4

// BOMOf returns the mark at the start of head, or NoBOM.
func BOMOf(head []byte) BOM {
	for _, mark := range [...]BOM{UTF8, UTF16LE, UTF16BE} {
		// UTF-32's mark begins like UTF-16's.
		if bytes.HasPrefix(head, []byte(mark)) && !bytes.HasPrefix(head, []byte(UTF16LE+"\x00\x00")) {
			return mark
		}
	}
	return NoBOM
}

// Wide reports whether m is a UTF-16 mark.
func (m BOM) Wide() bool { return m == UTF16LE || m == UTF16BE }

// Encoding returns the encoding of what follows the mark. UTF-8 passes through
// untouched, invalid bytes included.
func (m BOM) Encoding() encoding.Encoding {
	switch m {
	case UTF16LE:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case UTF16BE:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

// Encode returns the bytes of a file that has this mark and this text.
func (m BOM) Encode(text []byte) ([]byte, error) {
	body, err := m.Encoding().NewEncoder().Bytes(text)
	return append([]byte(m), body...), err
}
