package extract

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/ledongthuc/pdf"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// maxCode is the last character code of a font.
const maxCode = 0xFFFF

// A font gives the text and the width of each character code.
type font struct {
	codeSize     int            // in bytes
	unicode      map[int]string // its ToUnicode map, which the library often ignores
	encoding     func(code string) string
	widths       map[int]float64
	defaultWidth float64
	unit         float64 // of widths, as a fraction of the font's size
	glyphs       map[string]glyph
}

type glyph struct {
	text  string
	width float64
}

func newFont(v pdf.Value) *font {
	f := &font{codeSize: 1, unicode: map[int]string{}, widths: map[int]float64{}, defaultWidth: 500, unit: 0.001, glyphs: map[string]glyph{}}
	if cmap := v.Key("ToUnicode"); cmap.Kind() == pdf.Stream {
		_ = try(func() { f.readUnicode(cmap, v) }) // the encoding stands in for the rest
	}
	f.encoding = func(string) string { return "\uFFFD" }
	if v.Key("Subtype").Name() == "Type0" {
		inner := v.Key("DescendantFonts").Index(0)
		f.codeSize, f.defaultWidth = 2, cmp.Or(inner.Key("DW").Float64(), 1000)
		f.readWidthRanges(inner.Key("W"))
		if name := v.Key("Encoding").Name(); strings.Contains(name, "UCS2") || strings.Contains(name, "UTF16") {
			f.encoding = func(code string) string { return fromUTF16(code, 0) }
		}
		return f
	}
	_ = try(func() { f.encoding = (&pdf.Font{V: v}).Encoder().Decode })
	if v.Key("Encoding").IsNull() && len(f.unicode) == 0 {
		_ = try(func() { f.readOwnEncoding(v.Key("FontDescriptor").Key("FontFile")) })
	}
	f.setWidths(int(v.Key("FirstChar").Int64()), v.Key("Widths"))
	f.unit = cmp.Or(v.Key("FontMatrix").Index(0).Float64(), f.unit)
	if strings.HasPrefix(v.Key("BaseFont").Name(), "Courier") { // a standard font need not list its widths
		f.defaultWidth = 600
	}
	return f
}

// readOwnEncoding reads the encoding in a Type 1 font's program. TeX's fonts rely on
// it for their ligatures, and even for a decimal point.
func (f *font) readOwnEncoding(program pdf.Value) {
	head, _ := io.ReadAll(io.LimitReader(program.Reader(), 16<<10)) // a font may have no program
	var differences []byte
	for _, entry := range regexp.MustCompile(`dup (\d+) */([\w.]+) put`).FindAllSubmatch(head, -1) {
		differences = fmt.Appendf(differences, "%s /%s ", entry[1], entry[2])
	}
	if differences != nil { // only the library knows the glyphs' names
		f.encoding = (&pdf.Font{V: objectOf(fmt.Appendf(nil, "<</Encoding <</Differences [%s]>>>>", differences))}).Encoder().Decode
	}
}

func (f *font) setWidths(first int, list pdf.Value) {
	for i := range list.Len() {
		f.widths[first+i] = list.Index(i).Float64()
	}
}

// readWidthRanges reads entries of the forms "first [widths]" and "first last width".
func (f *font) readWidthRanges(list pdf.Value) {
	for i := 0; i < list.Len(); i += 2 {
		first, next := int(list.Index(i).Int64()), list.Index(i+1)
		if next.Kind() == pdf.Array {
			f.setWidths(first, next)
			continue
		}
		i++
		for code := max(first, 0); code <= min(int(next.Int64()), maxCode); code++ {
			f.widths[code] = list.Index(i + 1).Float64()
		}
	}
}

func (f *font) readUnicode(cmap, definition pdf.Value) {
	pdf.Interpret(cmap, func(stack *pdf.Stack, op string) {
		switch op {
		case "findresource": // "begin" follows, and any dictionary will do
			stack.Push(definition)
		case "beginbfchar", "beginbfrange":
			*stack = pdf.Stack{}
		case "endbfchar":
			for stack.Len() >= 2 {
				text, code := stack.Pop(), stack.Pop()
				f.unicode[number(code.RawString())] = fromUTF16(text.RawString(), 0)
			}
		case "endbfrange":
			for stack.Len() >= 3 {
				text, last, first := stack.Pop(), number(stack.Pop().RawString()), number(stack.Pop().RawString())
				for code := first; code <= last; code++ {
					if f.unicode[code] = fromUTF16(text.RawString(), code-first); text.Kind() == pdf.Array {
						f.unicode[code] = fromUTF16(text.Index(code-first).RawString(), 0)
					}
				}
			}
		}
	})
}

// codes splits a string into its character codes.
func (f *font) codes(raw string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for len(raw) >= f.codeSize && yield(raw[:f.codeSize]) {
			raw = raw[f.codeSize:]
		}
	}
}

func (f *font) glyph(code string) glyph {
	g, known := f.glyphs[code]
	if known {
		return g
	}
	if g.width, known = f.widths[number(code)]; !known {
		g.width = f.defaultWidth
	}
	g.width *= f.unit
	for _, r := range cmp.Or(f.unicode[number(code)], f.encoding(code)) {
		switch {
		case 0x80 <= r && r < 0xA0: // the library takes a changed encoding to be based on Latin-1
			g.text += string(charmap.Windows1252.DecodeByte(byte(r)))
		case 'ﬀ' <= r && r <= 'ﬆ':
			g.text += norm.NFKC.String(string(r))
		case unicode.IsSpace(r):
			g.text += " "
		case !unicode.IsControl(r):
			g.text += string(r)
		}
	}
	f.glyphs[code] = g
	return g
}

func number(code string) (n int) {
	for i := range len(code) {
		n = (n<<8 | int(code[i])) & maxCode
	}
	return n
}

// fromUTF16 decodes big-endian text, after adding offset to its last unit.
func fromUTF16(raw string, offset int) string {
	var units []uint16
	for ; len(raw) >= 2; raw = raw[2:] {
		units = append(units, uint16(number(raw[:2])))
	}
	if len(units) > 0 {
		units[len(units)-1] += uint16(offset)
	}
	return string(utf16.Decode(units))
}
