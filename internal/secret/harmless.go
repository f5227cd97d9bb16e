package secret

import (
	"path"
	"slices"
	"strings"
)

// MayBeHarmless reports whether a file for which [LooksSecret] is true is of a kind
// that often holds only settings, so that [Harmless] should be asked.
func MayBeHarmless(name string) bool {
	base := strings.ToLower(path.Base(name))
	return base == ".npmrc" || base == ".envrc" || path.Ext(base) == ".pem"
}

// Harmless reports whether such a file's text clearly holds no credential. An empty
// file may be waiting for one.
func Harmless(name, text string) bool {
	if _, _, found := Find(text); found || !MayBeHarmless(name) || strings.TrimSpace(text) == "" {
		return false
	}
	text = strings.ReplaceAll(strings.ToLower(text), "\r", "\n")
	switch strings.ToLower(path.Base(name)) {
	case ".npmrc":
		return !slices.ContainsFunc(strings.Split(text, "\n"), setsCredential)
	case ".envrc":
		return !strings.ContainsAny(text, "=$")
	}
	blocks := strings.Count(text, "-----begin ")
	return blocks > 0 && blocks == strings.Count(text, "-----begin certificate-----")+strings.Count(text, "-----begin public key-----")
}

// setsCredential reports whether a line of an .npmrc, in lower case, has a credential
// of its own. One that is commented out counts, and one from a variable does not.
func setsCredential(line string) bool {
	key, value, _ := strings.Cut(line, "=")
	value = strings.Trim(value, "\"' \t")
	if value == "" || value == "true" || value == "false" || reference().MatchString(value) {
		return false
	}
	return strings.Contains(value, "://") && strings.ContainsAny(value, "@?") ||
		slices.ContainsFunc([]string{"auth", "token", "pass", "secret", "key", "otp"}, func(word string) bool { return strings.Contains(key, word) })
}
