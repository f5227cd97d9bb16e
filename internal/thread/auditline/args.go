package auditline

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Argument names are compared in lower case and without separators.
var (
	contentNames = []string{"content", "contents", "oldstring", "newstring", "oldstr", "newstr", "oldtext", "newtext", "filetext", "filecontent"}
	// A name that ends in one of these holds a credential; max_tokens does not.
	secretEndings = []string{
		"password", "passwords", "passwd", "passphrase", "secret", "secrets", "token", "credential", "credentials",
		"apikey", "apikeys", "accesskey", "secretkey", "privatekey", "signingkey", "authorization", "cookie", "cookies",
	}
)

func encodeArgs(raw []byte) []byte {
	if len(bytes.TrimSpace(raw)) == 0 {
		return []byte("{}")
	}
	args := gjson.ParseBytes(raw)
	// Without argument names, passwords and file contents cannot be recognised.
	if !validJSON(raw) || args.Type == gjson.String {
		return append(appendString([]byte(`{"malformed":`), digest(string(raw))), '}')
	}
	out := appendValue(make([]byte, 0, 256), "", args, 0)
	if len(out) > maxArgs {
		return append(appendString([]byte(`{"oversized":`), digest(string(out))), '}')
	}
	return out
}

// validJSON reports whether raw is valid JSON. gjson's check is faster but
// recursive, so it is used only on input that is too short to nest deeply.
func validJSON(raw []byte) bool {
	if len(raw) <= maxNested {
		return gjson.ValidBytes(raw)
	}
	return json.Valid(raw)
}

// appendValue appends the value of the named argument, redacted and shortened.
func appendValue(dst []byte, name string, value gjson.Result, depth int) []byte {
	switch {
	case value.IsBool() || value.Type == gjson.Null:
		return append(dst, value.Raw...)
	case slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(name, ending) }):
		return appendString(dst, "[redacted]")
	case slices.Contains(contentNames, name) && value.Type == gjson.String:
		return appendString(dst, digest(value.Str))
	case value.Type == gjson.String && name == "command":
		return appendString(dst, shorten(value.Str, maxCommand))
	case value.Type == gjson.String:
		return appendString(dst, shorten(value.Str, maxValue))
	case value.Type == gjson.Number && len(value.Raw) <= maxValue:
		return append(dst, value.Raw...)
	case value.Type == gjson.Number || depth >= maxDepth:
		return appendString(dst, digest(value.Raw))
	}

	start := len(dst)
	dst = appendMembers(dst, name, value, depth)
	if depth > 0 && len(dst)-start > maxNested {
		return appendString(dst[:start], shorten(string(dst[start:]), maxValue))
	}
	return dst
}

// appendMembers appends an object or an array. The items of an array are treated
// as having the array's name.
func appendMembers(dst []byte, name string, value gjson.Result, depth int) []byte {
	object := value.IsObject()
	brackets := "[]"
	if object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	empty := len(dst)
	value.ForEach(func(key, member gjson.Result) bool {
		if len(dst) > empty {
			dst = append(dst, ',')
		}
		if object {
			dst = append(appendString(dst, shorten(key.Str, maxName)), ':')
			name = normalizeName(key.Str)
		}
		dst = appendValue(dst, name, member, depth+1)
		return true
	})
	return append(dst, brackets[1])
}

func normalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

func appendString(dst []byte, s string) []byte {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r >= utf8.RuneSelf || r == '"' || r == '\\' }) {
		return append(append(append(dst, '"'), s...), '"')
	}
	dst, _ = appendJSON(dst, s) // a string always encodes
	return dst
}
