package textfile

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"
)

// sniffSize is how much of a file shows whether it is text.
const sniffSize = 512

// Rewrite returns the bytes of a file that held old and is to hold text, in the
// old encoding and with the old line ends. It fails if old is text in an
// encoding that it cannot write.
func Rewrite(old []byte, text string) (data []byte, err error) {
	mark := BOMOf(old)
	head := old[:min(len(old), sniffSize)]
	switch {
	case mark.Wide():
		if old, err = mark.Encoding().NewDecoder().Bytes(old[len(mark):]); err != nil {
			return nil, err
		}
	case isWide(head):
		return nil, errors.New("it is UTF-32, or UTF-16 without a byte order mark, and would become UTF-8")
	case bytes.IndexByte(head, 0) >= 0 || !utf8.Valid(old) && !strings.HasPrefix(http.DetectContentType(head), "text/"):
		return []byte(text), nil // binary data has no encoding to keep
	case mark == NoBOM && !utf8.Valid(old) && strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }):
		return nil, errors.New("it is not UTF-8, so only ASCII can be written without changing its encoding")
	default:
		old = old[len(mark):]
	}
	if mark != NoBOM {
		text = strings.TrimPrefix(text, "\uFEFF")
	}
	data = withLineEnds(text, old)
	if mark != NoBOM {
		data, err = mark.Encode(data)
	}
	return data, err
}

// isWide reports whether head looks like UTF-32, or like Latin letters in UTF-16.
func isWide(head []byte) bool {
	if bytes.HasPrefix(head, []byte(UTF16LE+"\x00\x00")) || bytes.HasPrefix(head, []byte("\x00\x00"+UTF16BE)) {
		return true
	}
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	return len(head) >= 4 && min(zeros[0], zeros[1]) == 0 && max(zeros[0], zeros[1]) > len(head)/3
}

// withLineEnds ends each line of text as the same line ends in old, and a new
// line as most of old's do. A line that ends in CRLF already is left alone.
func withLineEnds(text string, old []byte) []byte {
	crlf := bytes.Count(old, []byte("\r\n"))
	if crlf == 0 {
		return []byte(text)
	}
	lf := bytes.Count(old, []byte("\n")) - crlf
	had := map[string][]bool{} // whether each occurrence of a line has a CR, if the ends are mixed
	if lf > 0 {
		for line := range bytes.Lines(old) {
			if body, ended := bytes.CutSuffix(line, []byte("\n")); ended {
				body, cr := bytes.CutSuffix(body, []byte("\r"))
				had[string(body)] = append(had[string(body)], cr)
			}
		}
	}
	out := make([]byte, 0, len(text)+crlf)
	for line := range strings.Lines(text) {
		body, ended := strings.CutSuffix(line, "\n")
		cr := crlf >= lf
		if ends := had[body]; len(ends) > 0 {
			cr, had[body] = ends[0], ends[1:]
		}
		if ended && cr && !strings.HasSuffix(body, "\r") {
			out = append(append(out, body...), "\r\n"...)
		} else {
			out = append(out, line...)
		}
	}
	return out
}
