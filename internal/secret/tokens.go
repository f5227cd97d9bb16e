package secret

import "strings"

// lookAhead bounds what is read to decide whether something is a credential.
const lookAhead = 256

// tokenDetectors returns detectors for the credentials that start with their
// issuer's prefix.
func tokenDetectors() (all []detector) {
	add := func(kind string, length int, body func(byte) bool, prefixes ...string) {
		for _, prefix := range prefixes {
			all = append(all, detector{prefix, func(text string, at int) match {
				rest := text[at+len(prefix):]
				if !startsWord(text, at) {
					return match{}
				}
				if head := rest[:span(limit(rest), body)]; len(head) < length || !looksRandom(head) {
					return match{}
				}
				return match{kind, at, at + len(prefix) + span(rest, body)}
			}})
		}
	}
	add("Anthropic API key", 20, isToken, "sk-ant-")
	add("API key", 20, isToken, "sk-")
	add("API key", 30, isAlnum, "gsk_", "xai-", "pplx-")
	add("LangSmith API key", 30, isToken, "lsv2_")
	add("Tavily API key", 24, isToken, "tvly-")
	add("Hugging Face token", 30, isAlnum, "hf_")
	add("AWS access key", 16, func(b byte) bool { return isUpper(b) || isDigit(b) }, "AKIA", "ASIA")
	add("Google API key", 35, isToken, "AIza")
	add("Google OAuth credential", 24, isToken, "ya29.", "GOCSPX-")
	add("GitHub token", 30, isAlnum, "ghp_", "gho_", "ghu_", "ghs_", "ghr_")
	add("GitHub token", 30, isToken, "github_pat_")
	add("GitLab token", 20, isToken, "glpat-")
	add("Slack token", 20, isToken, "xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-")
	add("Slack webhook", 30, func(b byte) bool { return isAlnum(b) || b == '/' }, "hooks.slack.com/services/")
	add("Stripe key", 16, isAlnum, "sk_live_", "sk_test_", "rk_live_", "whsec_")
	add("SendGrid key", 60, isDotted, "SG.")
	add("npm token", 30, isAlnum, "npm_")
	add("PyPI token", 50, isToken, "pypi-")
	add("age secret key", 50, isAlnum, "AGE-SECRET-KEY-")
	return all
}

// looksRandom reports whether text looks generated, unlike words-with-hyphens or
// "xxxxxxxx".
func looksRandom(text string) bool {
	var seen [256]bool
	distinct, run, longest := 0, 0, 0
	for _, b := range []byte(text) {
		if !seen[b] {
			seen[b] = true
			distinct++
		}
		if run++; !isAlnum(b) {
			run = 0
		}
		longest = max(longest, run)
	}
	mixed := has(text, isDigit) && has(text, isLower) && has(text, isUpper)
	return distinct >= 6 && (longest >= 16 || mixed)
}

func privateKey(text string, at int) match {
	label, _, _ := strings.Cut(limit(text[at+len("-----BEGIN "):]), "-----")
	body := at + len("-----BEGIN ") + len(label) + len("-----")
	if !strings.Contains(label, "PRIVATE KEY") || body > len(text) {
		return match{}
	}
	// Prose and code that only name the header have no key after it.
	head, _, _ := strings.Cut(limit(text[body:]), "-----")
	if !hasRun(head, 32, isBase64) {
		return match{}
	}
	footer := "-----END " + label + "-----"
	if i := strings.Index(text[body:], footer); i >= 0 {
		return match{"private key", at, body + i + len(footer)}
	}
	return match{"private key", at, len(text)}
}

func urlPassword(text string, at int) match {
	start := at + len("://")
	authority := text[start:][:span(limit(text[start:]), func(b byte) bool {
		return b > ' ' && strings.IndexByte("/\"`\\", b) < 0
	})]
	end := strings.LastIndexByte(authority, '@')
	user, password, _ := strings.Cut(authority[:max(end, 0)], ":")
	if isPlaceholder(password) || strings.ContainsAny(user, "[?#") {
		return match{}
	}
	return match{"password in a URL", start + len(user) + 1, start + end}
}

func webToken(text string, at int) match {
	if !startsWord(text, at) {
		return match{}
	}
	// The header is read without a limit, because one with a certificate is long.
	// The search stays linear because a token cannot start inside a word.
	rest := text[at:]
	header := span(rest, isToken)
	if header < 16 || !strings.HasPrefix(rest[header:], ".eyJ") {
		return match{}
	}
	return match{"JSON Web Token", at, at + len(strings.TrimRight(rest[:span(rest, isDotted)], "."))}
}

// startsWord reports whether a word starts at text[at], perhaps after an escape such as \n.
func startsWord(text string, at int) bool {
	return at == 0 || !isToken(text[at-1]) || at > 1 && text[at-2] == '\\'
}

func limit(text string) string { return text[:min(len(text), lookAhead)] }

// span returns how many leading bytes of a text are in a class.
func span(text string, in func(byte) bool) (n int) {
	for n < len(text) && in(text[n]) {
		n++
	}
	return n
}

func hasRun(text string, length int, in func(byte) bool) bool {
	for i := 0; i < len(text); i++ {
		n := span(text[i:], in)
		if n >= length {
			return true
		}
		i += n
	}
	return false
}

func has(text string, in func(byte) bool) bool { return hasRun(text, 1, in) }

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLower(b byte) bool  { return 'a' <= b && b <= 'z' }
func isUpper(b byte) bool  { return 'A' <= b && b <= 'Z' }
func isLetter(b byte) bool { return isLower(b) || isUpper(b) }
func isAlnum(b byte) bool  { return isLetter(b) || isDigit(b) }
func isToken(b byte) bool  { return isAlnum(b) || b == '_' || b == '-' }
func isDotted(b byte) bool { return isToken(b) || b == '.' }
func isBase64(b byte) bool { return isAlnum(b) || b == '+' || b == '/' || b == '=' }
