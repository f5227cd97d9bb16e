package mask

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf16"
)

// formsOf returns a value in each encoding. open is its mask, without the closing bracket.
func formsOf(value, open string) []form {
	forms := []form{{value, open + "]"}, {widen(value), widen(open + "]")}}
	add := func(encoding string, texts ...string) {
		for _, text := range texts {
			forms = append(forms, form{text, open + ", " + encoding + "]"})
		}
	}
	if strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII || r != '-' && r != '_' && !isAlnum(byte(r)) }) {
		add("as JSON", jsonForms(value)...)
		add("URL-encoded", urlForms(value)...)
	}
	// A value is encoded differently at each of three offsets. The characters at its
	// ends also depend on its neighbours, so they are left out.
	for offset := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			text := encoding.EncodeToString(append(make([]byte, offset), value...))
			add("in base64", text[(offset*8+5)/6:(offset+len(value))*8/6])
		}
	}
	return forms
}

// jsonForms returns a value as the encoders of Go, JavaScript, Python and PHP write it.
func jsonForms(value string) []string {
	quoted, _ := json.Marshal(value) // a string always encodes
	forHTML := string(quoted[1 : len(quoted)-1])
	plain := strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(forHTML)
	var ascii []byte
	for _, unit := range utf16.Encode([]rune(plain)) {
		if unit > unicode.MaxASCII {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		} else {
			ascii = append(ascii, byte(unit))
		}
	}
	return []string{forHTML, plain, string(ascii), strings.ReplaceAll(string(ascii), "/", `\/`)}
}

// urlForms returns a value as it is written in a query or a path, and by Python's
// quote and JavaScript's encodeURIComponent.
func urlForms(value string) []string {
	query := url.QueryEscape(value)
	strict := strings.ReplaceAll(query, "+", "%20")
	return []string{
		query, strict, url.PathEscape(value), strings.ReplaceAll(strict, "%2F", "/"),
		strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(strict),
	}
}

// widen returns text in UTF-16. It leaves out the last zero byte, so that ASCII
// matches in both byte orders.
func widen(text string) string {
	var wide []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	return strings.TrimSuffix(string(wide), "\x00")
}

func isAlnum(b byte) bool { return '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z' }
