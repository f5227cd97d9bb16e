package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The lengths from which a value is kept: if it is recognised, and otherwise.
const (
	minRecognised = 8
	minUnknown    = 16
)

// A Value is a secret, with the name that it was assigned to, if any.
type Value struct{ Name, Text string }

var (
	// field matches a quoted or bare value, and the name that may come before it.
	field = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:["']?([\w.-]+)["']?[ \t]*[=:][ \t]*)?("(?:[^"\\]|\\.)*"|'[^']*'|` + "`[^`]*`" + `|[^\s"'{}\[\],][^\s"]*)`)
	})
	// word matches a piece of a host's, a model's or a bucket's name, or of a date.
	word = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\w{0,4}|[A-Z]?[a-z]+\d{0,2}|[A-Z]+|\d{5}|20\d{6}|\d\dT\d\d)$`)
	})
	pgpass = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[^:\s]+:(?:\d+|\*):[^:\s]+:[^:\s]+:(\S+)$`) })
	// barePhrase matches an unquoted value with spaces, which dotenv libraries read whole.
	barePhrase = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:export )?(\w+)=([^\s"'#=]+(?: [^\s"'#=]+)+)(?:\s+#.*)?$`)
	})
	// reference matches what a shell or a template replaces with a value.
	reference = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\$[A-Z_][A-Z\d_]*|\$[a-z_]+|\$[{(].*|\{.*\}|<.*>|\[.*\]|%\w+%|%\(\w+\)s)$`)
	})
	// publicName matches the assignment of a name that is no secret, such as a database's.
	publicName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?im)^[ \t"'-]*(?:export )?(?:[\w.-]*[_.-])?(?:user|username|db|dbname|database|name|host)["']?[ \t]*[=:][ \t]*["']?([\w.-]+)["']?,?[ \t\r]*$`)
	})
)

// Values returns the secrets in the text of a file that is known to hold some. It
// reads assignments, JSON and YAML strings, URLs, PEM keys and lines of one word.
func Values(text string) []Value {
	// In development, a password is often the name of the user or of the project.
	// Masking that would hide paths and code, and refuse the calls that name them.
	public := map[string]bool{}
	for _, m := range publicName().FindAllStringSubmatch(text, -1) {
		public[m[1]] = choose("", m[1], false) == nil // some services take a token as the user
	}
	return slices.DeleteFunc(inText(text), func(v Value) bool { return public[v.Text] })
}

func inText(text string) (values []Value) {
	var block string // the label of the PEM block that the line is in
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		body := strings.Trim(line, `"'`)
		switch _, label, begins := strings.Cut(line, "-----BEGIN "); {
		case begins && strings.HasSuffix(line, "-----") && !strings.Contains(label, "-----END "):
			block = label
		case block == "" || span(body, isBase64) < len(body):
			if !strings.Contains(line, ": ") { // an encrypted key has headers
				block = ""
			}
			values = append(values, inLine(line)...)
		case strings.Contains(block, "PRIVATE") && len(body) >= minRecognised:
			values = append(values, Value{"private key", body})
		}
	}
	return values
}

func inLine(line string) (values []Value) {
	if m := pgpass().FindStringSubmatch(line); m != nil {
		return Known("password", m[1])
	}
	if m := barePhrase().FindStringSubmatch(line); m != nil && kindOf(m[1]) == password {
		values = choose(m[1], m[2], false)
	}
	previous := ""
	for _, m := range field().FindAllStringSubmatch(line, -1) {
		whole, name, raw := m[0], m[1], m[2]
		if name != "" && strings.HasPrefix(raw, "//") || strings.Trim(raw, "=") == "" { // a URL, or base64 with padding
			name, raw = "", whole
		}
		quoted := isQuote(raw[0]) && len(raw) > 1 && raw[len(raw)-1] == raw[0]
		switch {
		case quoted:
			text := raw[1 : len(raw)-1]
			var decoded string
			if json.Unmarshal([]byte(raw), &decoded) == nil && strings.Contains(decoded, "\n") {
				values = append(values, inText(decoded)...)
			} else if values = append(values, Assigned(name, text)...); decoded != "" && decoded != text {
				values = append(values, Assigned(name, decoded)...)
			}
		case name != "" || raw == strings.TrimPrefix(line, "- ") && !strings.HasPrefix(raw, "//"):
			// Some programs read a # in a bare value as the start of a comment.
			text := strings.TrimRight(raw, ",;")
			values = append(values, choose(name, text, isRecognised(whole))...)
			if before, _, found := strings.Cut(text, "#"); found {
				values = append(values, choose(name, before, false)...)
			}
		case previous == "password" && (strings.HasPrefix(line, "machine ") || line == "password "+raw): // .netrc
			values = append(values, Known(previous, raw)...)
		}
		previous = raw
	}
	for m := range matches(line) {
		text := line[m.start:m.end]
		isPart := func(v Value) bool { return v.Text == text || m.kind == password && strings.Contains(v.Text, text) }
		if m.kind != "private key" && m.kind != "password in a URL" && !slices.ContainsFunc(values, isPart) {
			values = append(values, keep(m.kind, text)...)
		}
	}
	// A key on one line is printed with real line breaks, whatever quotes it has here.
	if at := strings.Index(line, "-----BEGIN "); at >= 0 && strings.Contains(line[at:], `\n`) {
		for _, value := range inText(strings.NewReplacer(`\r`, "\r", `\n`, "\n").Replace(line[at:])) {
			if value.Name == "private key" && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	return values
}

// Assigned returns the secrets in a setting that may or may not be one.
func Assigned(name, text string) []Value {
	// A quote or a backslash in text would end the value early.
	return choose(name, text, isRecognised(name+`="`+strings.NewReplacer(`"`, "!", "'", "!", `\`, "!").Replace(text)+`"`))
}

// Known returns the secrets in a credential: the credential itself, or the secret
// parts of a URL or of a header such as "Bearer …".
func Known(name, text string) []Value { return choose(name, strings.TrimSpace(text), true) }

// InHeader returns the secrets in an HTTP header that a configuration sets.
func InHeader(name, text string) []Value {
	last := strings.ToLower(name[strings.LastIndexAny(name, "-_")+1:])
	if slices.Contains([]string{"authorization", "auth", "key", "apikey", "token", "secret", "password", "cookie"}, last) {
		return Known(name, text)
	}
	return Assigned(name, text)
}

// HeldBy returns the credentials of a value that has a Secrets method, such as a model.
func HeldBy(v any) []Value {
	if holder, ok := v.(interface{ Secrets() []Value }); ok {
		return holder.Secrets()
	}
	return nil
}

func isRecognised(text string) bool {
	_, _, found := Find(text)
	return found
}

func choose(name, text string, recognised bool) []Value {
	scheme, rest, _ := strings.Cut(text, " ")
	switch {
	case strings.Contains(text, "://"):
		return inURL(name, text)
	case slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)):
		return keep(name, rest)
	case recognised || isUnusualCredential(name, text):
		return keep(name, text)
	case len(text) < minUnknown || !has(text, isLetter) || !has(text, isDigit) || rest != "" || isStandIn(text):
	case suggestsSecret(name) && !isPath(text) || !looksLikeCode(text) && !isMadeOfWords(text):
		return keep(name, text)
	}
	return nil
}

// isUnusualCredential recognises what [Find] leaves alone, because in code and prose it is
// too common: a password of several words, and a short key with symbols.
func isUnusualCredential(name, text string) bool {
	if isStandIn(text) || looksLikeCode(text) || !has(text, isLetter) {
		return false
	}
	switch kindOf(name) {
	case password:
		return strings.Contains(text, " ")
	case namedKey:
		return !strings.Contains(text, " ") && strings.ContainsAny(text, "!#$%&*?@^~")
	}
	return false
}

// inURL returns a URL's password, and the pieces of it that look generated.
func inURL(name, text string) (values []Value) {
	scheme, rest, _ := strings.Cut(text, "://")
	if end := strings.LastIndexByte(rest, '@'); end >= 0 {
		user, typed, _ := strings.Cut(rest[:end], ":")
		_, database, _ := strings.Cut(rest[end:], "/")
		database, _, _ = strings.Cut(database, "?")
		if !slices.Contains([]string{user, scheme, database}, typed) && !isStandIn(typed) && !strings.Contains(user, "/") {
			decoded, _ := url.PathUnescape(typed)
			values = slices.Compact(append(keep(name, typed), keep(name, decoded)...))
		}
		values, rest = append(values, choose(name, user, false)...), rest[end+1:]
	}
	for i, piece := range strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune("/?&; ", r) }) {
		if key, value, assigned := strings.Cut(piece, "="); assigned {
			values = append(values, Assigned(key, value)...)
		} else if i > 0 {
			values = append(values, choose(cmp.Or(name, "URL"), piece, false)...)
		}
	}
	return values
}

// isStandIn is like isPlaceholder, but allows that a generated secret may begin with a symbol.
func isStandIn(text string) bool {
	return reference().MatchString(text) || isPlaceholder(strings.TrimLeft(text, "$<{[(%=*"))
}

// keep returns the value, unless masking it would hide ordinary text.
func keep(name, text string) []Value {
	defaults := []string{
		"localhost", "production", "development", "postgres", "postgresql", "password", "changeme", "database",
		"rabbitmq", "keycloak", "minioadmin", "administrator", "not-needed", "lm-studio", "placeholder", "undefined",
	}
	if len(text) < minRecognised || slices.Contains(defaults, strings.ToLower(text)) {
		return nil
	}
	return []Value{{name, text}}
}

func suggestsSecret(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"key", "secret", "token", "pass", "credential", "salt"}, func(part string) bool { return strings.Contains(name, part) })
}

func isPath(text string) bool {
	return strings.HasPrefix(text, "./") || strings.HasPrefix(text, "~/") || text[0] == '/' && !has(text, isUpper)
}

func isMadeOfWords(text string) bool {
	pieces := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("-_.:/@,+", r) })
	return len(pieces) > 1 && !slices.ContainsFunc(pieces, func(piece string) bool { return !word().MatchString(piece) })
}
