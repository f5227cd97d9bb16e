package extract

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ledongthuc/pdf"
)

// This file rewrites what viewers accept and the library does not.

// maxContents limits the operators of one page or form, after decompression.
const maxContents = 64 << 20

// normalise returns a file whose header, end and filters the library accepts. It changes data, but no offset.
func normalise(data []byte) []byte {
	copy(data, "%PDF-1.7\n")
	if end := bytes.LastIndex(data, []byte("%%EOF")); end >= 0 {
		data = data[:end+len("%%EOF")]
	}
	for _, none := range regexp.MustCompile(`/Predictor\s+1\b`).FindAll(data, -1) {
		copy(none, bytes.Repeat([]byte(" "), len(none)))
	}
	for rest := data; len(rest) > 0; {
		var objects []byte
		objects, rest, _ = bytes.Cut(rest, []byte("stream"))
		blankUnknownEscapes(objects)
		_, rest, _ = bytes.Cut(rest, []byte("endstream"))
	}
	return data
}

// blankUnknownEscapes replaces with a space each backslash that begins no escape.
func blankUnknownEscapes(text []byte) {
	for i := 0; i < len(text)-1; i++ {
		if text[i] != '\\' {
			continue
		}
		if i++; strings.IndexByte("nrtbf()\\01234567\r\n", text[i]) < 0 {
			text[i-1] = ' '
		}
	}
}

// reindex appends a new table of the objects' offsets, for a file whose own is wrong.
// It returns nil if the file needs more than such a table.
func reindex(data []byte) []byte {
	roots := regexp.MustCompile(`/Root\s+\d+\s+\d+\s+R`).FindAll(data, -1)
	if roots == nil || bytes.Contains(data, []byte("/ObjStm")) || bytes.Contains(data, []byte("/Encrypt")) {
		return nil
	}
	file := append(slices.Clip(data), "\nxref\n"...)
	// The library keeps an object's first entry, and its last version counts.
	for _, at := range slices.Backward(regexp.MustCompile(`\b(\d{1,6}) (\d{1,5}) obj\b`).FindAllSubmatchIndex(data, -1)) {
		file = fmt.Appendf(file, "%s 1\n%d %s n\n", data[at[2]:at[3]], at[0], data[at[4]:at[5]])
	}
	return fmt.Appendf(file, "trailer\n<</Size 1000000 %s>>\nstartxref\n%d\n%%%%EOF", roots[len(roots)-1], len(data)+1)
}

// objectOf parses one object. The library takes objects only from a file.
func objectOf(text []byte) pdf.Value {
	file := fmt.Appendf(nil, "%%PDF-1.7\n1 0 obj\n%s\nendobj\n", text)
	file = fmt.Appendf(file, "xref\n1 1\n9 0 n\ntrailer\n<</Size 2 /Root 1 0 R>>%100s\nstartxref\n%d\n%%%%EOF", "", len(file))
	reader, err := pdf.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		panic(err)
	}
	return reader.Trailer().Key("Root")
}

var inlineImage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`BI\s*(?:/[^()]*?)?/W(?:idth)?\s+\d[^()]*?\bID\s(?s:.*?)[\s>\x00]EI(?:\s|$)`)
})

// operatorsOf joins the streams of a page or a form. It leaves out inline images, which the
// library would read as operators. After an error, operators holds what came before it.
func operatorsOf(contents pdf.Value) (operators pdf.Value, err error) {
	var joined bytes.Buffer
	for i := 0; i < max(contents.Len(), 1) && err == nil; i++ {
		stream := contents
		if contents.Kind() == pdf.Array {
			stream = contents.Index(i)
		}
		if !stream.IsNull() {
			_, err = joined.ReadFrom(io.LimitReader(stream.Reader(), int64(maxContents-joined.Len())))
		}
		if joined.WriteByte('\n'); joined.Len() > maxContents {
			panic(errComplex)
		}
	}
	text := inlineImage().ReplaceAllLiteral(joined.Bytes(), []byte(" "))
	blankUnknownEscapes(text)
	return objectOf(fmt.Appendf(nil, "<</Length %d>>\nstream\n%s\nendstream", len(text), text)), err
}
