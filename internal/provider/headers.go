package provider

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// minSecretSize is the length below which a value is not redacted. A shorter one
// is a placeholder or a switch, and could match ordinary words.
const minSecretSize = 8

// reservedHeaders describe the message or the connection, so only the client can set them.
var reservedHeaders = []string{"Accept-Encoding", "Connection", "Content-Length", "Content-Type", "Host", "Transfer-Encoding"}

// ValidateHeaders reports an extra header that cannot be sent. The error quotes no
// value and no invalid name, since either may be a secret.
func ValidateHeaders(headers map[string]string) error {
	const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		canonical := http.CanonicalHeaderKey(name)
		switch {
		case name == "" || strings.Trim(name, nameCharacters) != "":
			return errors.New("a header's name is empty or holds a space, a colon or another invalid character; write one such as X-Team")
		case slices.Contains(reservedHeaders, canonical):
			return fmt.Errorf("the header %s cannot be set; remove it", name)
		case seen[canonical]:
			return fmt.Errorf("the header %s is given twice; remove one", canonical)
		case !printable(strings.TrimSpace(headers[name])):
			return fmt.Errorf("the value of the header %s contains a line break or another invalid character", name)
		}
		seen[canonical] = true
	}
	return nil
}

// HasHeader reports whether headers gives a value to one of names, in any letter case.
func HasHeader(headers map[string]string, names ...string) bool {
	for name, value := range headers {
		if value != "" && slices.ContainsFunc(names, func(want string) bool { return strings.EqualFold(name, want) }) {
			return true
		}
	}
	return false
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// newRedactor returns a replacer that removes the key and the values of the extra
// headers from a server's text.
func newRedactor(key string, headers map[string]string) *strings.Replacer {
	labels := map[string]string{}
	for name, value := range headers {
		// A server may repeat a value without its scheme, such as "Bearer".
		for _, secret := range append(strings.Fields(value), strings.TrimSpace(value)) {
			labels[secret] = "[" + name + "]"
		}
	}
	labels[key] = "[key]"
	var pairs []string
	// One secret may begin with another, so the longest must match first.
	for _, secret := range slices.SortedFunc(maps.Keys(labels), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if len(secret) >= minSecretSize {
			pairs = append(pairs, secret, labels[secret])
		}
	}
	return strings.NewReplacer(pairs...)
}
