package textfile

import "bytes"

// Sniff reports whether the start of a file is mostly text, and which mark
// describes its encoding. It recognises UTF-16 of Latin letters without a mark, so
// the file need not begin with the one that Sniff returns.
func Sniff(head []byte) (mark BOM, text bool) {
	if mark = BOMOf(head); mark == NoBOM {
		mark = unmarkedUTF16(head)
	}
	head, _ = mark.Encoding().NewDecoder().Bytes(head) // the decoders replace what is invalid
	controls := 0
	for _, b := range head {
		if b < ' ' && bytes.IndexByte([]byte("\t\n\v\f\r\b\x1b"), b) < 0 {
			controls++
		}
	}
	// In compressed data, about one byte in ten is such a character.
	return mark, controls*13 <= len(head)
}

func unmarkedUTF16(head []byte) BOM {
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch units := len(head) / 2; {
	case units < 4:
	case zeros[1] > units/2 && zeros[0] <= units/20:
		return UTF16LE
	case zeros[0] > units/2 && zeros[1] <= units/20:
		return UTF16BE
	}
	return NoBOM
}
