package storage

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text is a string that survives a round trip through JSON or SQL text, neither
// of which can hold NUL or invalid UTF-8. Each such byte, and SUB itself, is
// escaped as SUB and two hexadecimal digits. Other text is unchanged.
type Text string

const sub = '\x1a'

// Escaped returns t as it is written to JSON and SQL.
func (t Text) Escaped() string {
	s := string(t)
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 && strings.IndexByte(s, sub) < 0 {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == 0 || r == sub || r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&out, "%c%02x", sub, s[0])
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

func unescape(s string) Text {
	var out []byte
	for {
		before, after, found := strings.Cut(s, string(sub))
		if !found {
			return Text(string(out) + s)
		}
		out = append(out, before...)
		if b, err := strconv.ParseUint(after[:min(2, len(after))], 16, 8); err == nil && len(after) >= 2 {
			out, s = append(out, byte(b)), after[2:]
		} else {
			out, s = append(out, sub), after
		}
	}
}

// MarshalText implements [encoding.TextMarshaler].
func (t Text) MarshalText() ([]byte, error) { return []byte(t.Escaped()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Text) UnmarshalText(text []byte) error {
	*t = unescape(string(text))
	return nil
}

// Value implements [driver.Valuer].
func (t Text) Value() (driver.Value, error) { return t.Escaped(), nil }

// Scan implements [sql.Scanner]. NULL is the empty text.
func (t *Text) Scan(src any) error {
	var s sql.NullString
	err := s.Scan(src)
	*t = unescape(s.String)
	return err
}
