package provider

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Object is a JSON object in a request.
type Object = map[string]any

// JSON encodes values that hold only strings, numbers and valid raw JSON, and
// separates them by commas.
func JSON[T any](values ...T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			panic(err) // a bug in the adapter: its inputs were checked
		}
		out.Bytes()[out.Len()-1] = ','
	}
	return bytes.TrimSuffix(out.Bytes(), []byte(","))
}

// A Body is a request under construction: an object whose last field is a
// list of pieces that are already encoded.
type Body struct{ pieces [][]byte }

// NewBody begins a request with the given fields and opens the list.
func NewBody(fields Object, list string, capacity int) (*Body, error) {
	head, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	b := &Body{make([][]byte, 0, 4*capacity)}
	b.Add(fmt.Appendf(head[:len(head)-1], ",%q:[", list))
	return b, nil
}

// Add appends raw JSON text, which it does not copy until [Body.Bytes].
func (b *Body) Add(pieces ...[]byte) { b.pieces = append(b.pieces, pieces...) }

var comma = []byte(",")

// Next appends raw JSON text that begins an element of the innermost open list.
func (b *Body) Next(pieces ...[]byte) {
	if last := b.pieces[len(b.pieces)-1]; last[len(last)-1] != '[' {
		b.Add(comma)
	}
	b.Add(pieces...)
}

// Bytes closes the list and returns the request.
func (b *Body) Bytes() []byte { return bytes.Join(append(b.pieces, []byte("]}")), nil) }

// Schema returns a tool's schema with "type" and "properties", which providers require.
func Schema(schema json.RawMessage) json.RawMessage {
	if len(schema) == 0 {
		schema = json.RawMessage("{}")
	}
	// A schema that is not an object is left unchanged, for the provider to reject.
	for _, field := range [][2]string{{"type", `"object"`}, {"properties", "{}"}} {
		if !gjson.GetBytes(schema, field[0]).Exists() && isObject(schema) {
			schema, _ = sjson.SetRawBytes(schema, field[0], []byte(field[1]))
		}
	}
	return schema
}

// Name returns a tool name that every provider accepts: 1 to 64 of A-Z, a-z, 0-9, _ and -.
func Name(name string) string {
	return cmp.Or(fmt.Sprintf("%.64s", strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)), "unnamed")
}

// CallID returns id if every provider accepts it, or else a substitute derived from id.
func CallID(id string) string {
	if len(id) <= 40 && Name(id) == id {
		return id
	}
	return fmt.Sprintf("call_%.12x", sha256.Sum256([]byte(id)))
}

func isObject(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && utf8.Valid(data) && json.Valid(data)
}
