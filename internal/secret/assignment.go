package secret

import (
	"slices"
	"strings"
)

// assignment finds a credential by its name, as in PASSWORD=…, "api_key": "…"
// or Authorization: Bearer …. text[at] is the = or the colon.
func assignment(text string, at int) match {
	kind := kindOf(nameBefore(text, at))
	if kind == "" {
		return match{}
	}
	start := at + 1
	if text[at] == ':' && strings.HasPrefix(text[start:], "=") || strings.HasPrefix(text[at:], "=>") {
		start++
	}
	if strings.HasPrefix(text[start:], "**") && strings.HasPrefix(text[start+2:], " ") { // **Password:** …
		start += 2
	}
	// In NAME=value, with no spaces, the value is a literal. In other forms an
	// unquoted value may be code or prose.
	literal := text[at] == '=' && start == at+1 && span(limit(text[start:]), isBlank) == 0
	return valueAt(text, start, kind, literal)
}

// valueAt checks the value that follows a credential's name, starting at
// text[start].
func valueAt(text string, start int, kind string, literal bool) match {
	start += span(limit(text[start:]), isBlank)
	opening := span(limit(text[start:]), func(b byte) bool { return isQuote(b) || b == '\\' })
	start += opening
	quoted := opening > 0

	if kind == authorization {
		scheme := span(limit(text[start:]), isLetter)
		if gap := span(limit(text[start+scheme:]), isBlank); gap > 0 {
			start += scheme + gap
		}
	}
	inValue := func(b byte) bool {
		return b > ' ' && b != '\\' && !isQuote(b) && (quoted || b != ',' && b != ';' && (b != '&' || kind == password))
	}
	value := text[start:][:span(limit(text[start:]), inValue)]
	if !looksLikeCredential(kind, value, literal || quoted) {
		return match{}
	}
	end := start + span(text[start:], inValue)
	if quoted && kind == password { // a passphrase extends to its closing quote
		if i := strings.IndexAny(limit(text[end:]), text[start-1:start]+"\n"); i >= 0 && text[end+i] != '\n' {
			end += len(strings.TrimRight(text[end:end+i], `\`))
		}
	}
	return match{kind, start, end}
}

// passwordInProse finds "the password is …", which is how passwords tend to get
// into memory files. text[at:] starts with "word is ".
func passwordInProse(text string, at int) match {
	if kindOf(nameBefore(text, at+len("word"))) != password {
		return match{}
	}
	return valueAt(text, at+len("word is "), password, false)
}

// The kinds of credential that are known by their name.
const (
	password      = "password"
	namedKey      = "key or token"
	authorization = "Authorization header"
)

// nameBefore returns the last bytes of the name that precedes text[at].
func nameBefore(text string, at int) string {
	end := at
	for end > max(0, at-32) && mayFollowName(text[end-1]) {
		end--
	}
	return text[max(0, end-len("authorization")-1):end]
}

// kindOf returns the kind of credential that a name suggests, or "".
func kindOf(name string) string {
	// Most names in code fail this test of their last two letters, which is far cheaper than the rest.
	if n := len(name); n < 2 || !strings.Contains("rd wd se ss on et en ey", string([]byte{name[n-2] | 0x20, name[n-1] | 0x20})) {
		return ""
	}
	ends := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool {
			return len(name) >= len(suffix) && strings.EqualFold(name[len(name)-len(suffix):], suffix)
		})
	}
	switch {
	case ends("password", "passwd", "passphrase", "_pass", "_pwd"):
		return password
	case ends("authorization"):
		return authorization
	case ends("secret", "token"):
		return namedKey
	case ends("key"):
		name = strings.TrimRight(name[:len(name)-len("key")], "_- ")
		if ends("api", "secret", "access", "private", "account", "auth", "signing", "encryption") {
			return namedKey
		}
	}
	return ""
}

// looksLikeCredential reports whether a value may be a credential of the given
// kind, and not a word, a placeholder or an expression that fetches one.
func looksLikeCredential(kind, value string, literal bool) bool {
	if len(value) < 6 || isPlaceholder(value) || looksLikeCode(value) {
		return false
	}
	letters, digits := has(value, isLetter), has(value, isDigit)
	if kind != password {
		unbroken := span(value, isBase64) == len(value)
		switch {
		case len(value) >= 32 && span(value, func(b byte) bool { return strings.IndexByte("0123456789abcdefABCDEF-", b) >= 0 }) == len(value):
			return letters && digits
		case len(value) >= 16 && digits && looksRandom(value):
			return true
		case kind == authorization:
			return unbroken && len(value) >= 8 && (digits || has(value[1:], isUpper) && has(value, isLower))
		}
		return literal && unbroken && len(value) >= 8 && letters && digits
	}
	word := strings.TrimRight(value, ".,:;?)]}")
	if span(word, func(b byte) bool { return isLetter(b) || b == '_' || b == '-' || b == '.' }) < len(word) {
		return letters || digits
	}
	// Plain letters count only where they cannot be a variable or a sentence.
	return literal && word == value && !strings.ContainsAny(word, "_.")
}

// isPlaceholder reports whether a value is a placeholder, such as $TOKEN or
// "changeme".
func isPlaceholder(value string) bool {
	if value == "" || strings.IndexByte("$<{[(%=*", value[0]) >= 0 || strings.Trim(value, "xX*.…•") == "" {
		return true
	}
	lower := strings.ToLower(value)
	return strings.HasPrefix(lower, "your") || strings.Contains(lower, "...") || strings.Contains(lower, "xxxx") ||
		slices.Contains([]string{
			"password", "passwd", "pass", "pwd", "secret", "token", "changeme", "example",
			"redacted", "string", "required", "optional", "undefined", "hidden",
		}, lower)
}

// looksLikeCode reports whether a value looks like a call, an index, a field or
// a path.
func looksLikeCode(value string) bool {
	name := span(value, func(b byte) bool { return isAlnum(b) || b == '_' || b == '.' })
	if name < len(value) {
		return strings.IndexByte("([{<", value[name]) >= 0 || strings.HasPrefix(value[name:], "://") ||
			strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "./") || value[0] == '/' && !has(value, isUpper)
	}
	return false
}

func isBlank(b byte) bool { return b == ' ' || b == '\t' }
func isQuote(b byte) bool { return b == '"' || b == '\'' || b == '`' }

// mayFollowName reports whether a byte may come between a name and its = or
// colon.
func mayFollowName(b byte) bool { return isBlank(b) || isQuote(b) || b == '\\' || b == '*' || b == ']' }
