//go:build unix

package seatbelt

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An expression is a word, a string with its quotes, or a list.
type expression struct {
	word string
	list []expression
}

var token = regexp.MustCompile(`;.*|"(?:[^"\\]|\\.)*"|[()]|[^\s()";]+|"`)

func parse(t *testing.T, text string) []expression {
	t.Helper()
	open := [][]expression{nil}
	for _, word := range token.FindAllString(text, -1) {
		last := len(open) - 1
		switch {
		case word[0] == ';':
		case word == "(":
			open = append(open, nil)
		case word == `"` || word == ")" && last == 0:
			t.Fatalf("the profile has a stray %s", word)
		case word == ")":
			open = append(open[:last-1], append(open[last-1], expression{list: open[last]}))
		default:
			open[last] = append(open[last], expression{word: word})
		}
	}
	if len(open) != 1 {
		t.Fatal("the profile has a list that is not closed")
	}
	return open[0]
}

// An evaluator decides operations as Seatbelt is reported to. It knows only the
// part of the language that the profile uses, and fails the test on any other.
type evaluator struct {
	*testing.T
	rules  []expression
	params map[string]string
}

// evaluate reads the arguments of sandbox-exec.
func evaluate(t *testing.T, args []string) evaluator {
	e := evaluator{T: t, params: map[string]string{}}
	for ; args[0] != "--"; args = args[2:] {
		if name, value, _ := strings.Cut(args[1], "="); args[0] == "-D" {
			e.params[name] = value
		} else {
			e.rules = parse(t, args[1])
		}
	}
	if first := e.rules[0].list; first[0].word != "version" || first[1].word != "1" {
		t.Fatal("the profile does not start with its version")
	}
	return e
}

// beyondDefault holds the operations that "deny default" is reported not to cover.
var beyondDefault = []string{"process-info-pidinfo", "system-fcntl", "file-map-executable", "file-link", "nvram-get", "iokit-get-properties"}

// allows decides an operation on a subject. A file's is its path, with a slash at the end for a folder.
func (e evaluator) allows(operation, subject string) bool {
	allowed := true
	for _, r := range e.rules[1:] {
		var named, filtered, matched bool
		for _, part := range r.list[1:] {
			if part.list != nil {
				filtered, matched = true, e.matches(part.list, operation, subject) || matched
			} else if prefix, wild := strings.CutSuffix(part.word, "*"); filtered {
				e.Fatalf("the operation %s follows a filter", part.word)
			} else {
				named = named || part.word == operation || wild && strings.HasPrefix(operation, prefix) ||
					part.word == "default" && !slices.Contains(beyondDefault, operation)
			}
		}
		if action := r.list[0].word; action != "allow" && action != "deny" {
			e.Fatalf("unknown action %q", action)
		} else if named && (matched || !filtered) {
			allowed = action == "allow"
		}
	}
	return allowed
}

func (e evaluator) matches(filter []expression, operation, subject string) bool {
	value := e.value(filter[len(filter)-1])
	switch kind := filter[0].word; kind {
	case "literal":
		return subject == value || subject == value+"/"
	case "subpath":
		return executor.Within(subject, value)
	case "vnode-type":
		return value == "DIRECTORY" && strings.HasSuffix(subject, "/")
	case "target", "sysctl-name", "global-name":
		return subject == value
	case "sysctl-name-prefix", "ipc-posix-name-prefix":
		return strings.HasPrefix(subject, value)
	case "fcntl-command":
		return slices.ContainsFunc(filter[1:], func(number expression) bool { return number.word == subject })
	case "remote", "local":
		return (kind == "remote") == (operation == "network-outbound") && subject == filter[1].word+" "+value
	}
	e.Fatalf("unknown filter %q", filter[0].word)
	return false
}

func (e evaluator) value(x expression) string {
	if x.list == nil {
		return strings.Trim(x.word, `"`)
	}
	value, defined := e.params[e.value(x.list[1])]
	if x.list[0].word != "param" || !defined {
		e.Fatalf("%v is not a parameter", x)
	}
	return value
}

// want checks lines of the form "operation subject".
func (e evaluator) want(allowed bool, lines ...string) {
	e.Helper()
	for _, line := range lines {
		if operation, subject, _ := strings.Cut(line, " "); e.allows(operation, subject) != allowed {
			e.Errorf("%q: allowed is %v", line, !allowed)
		}
	}
}
