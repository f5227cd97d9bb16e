package shell

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock/paddock/policy"
)

// unknown stands for a word whose value only the running shell knows. No real
// word equals it, since arguments cannot hold a NUL.
const unknown = "\x00"

// maxNesting bounds how deep `sh -c` and eval are followed.
const maxNesting = 4

// commandPolicy judges a command line against the lists of allowed and denied
// commands.
type commandPolicy struct{ allow, deny [][]string }

func newCommandPolicy(allow, deny []string) (p commandPolicy, err error) {
	if p.allow, err = parseList(allow); err != nil {
		return p, fmt.Errorf("sandbox.commands.allow: %w", err)
	}
	if p.deny, err = parseList(deny); err != nil {
		return p, fmt.Errorf("sandbox.commands.deny: %w", err)
	}
	return p, nil
}

func parseList(entries []string) (list [][]string, err error) {
	for _, entry := range entries {
		var words []string
		for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(entry)) {
			if err != nil {
				words = nil
				break
			}
			words = append(words, value(word))
		}
		if len(words) == 0 || slices.Contains(words, unknown) {
			return nil, fmt.Errorf(`%q is not plain words: write the start of one command, such as "go test", with no wildcard or operator`, entry)
		}
		list = append(list, words)
	}
	return list, nil
}

// judge denies a line that contains a denied command. It allows a line that
// contains only allowed commands and has no other effect. Any other line is
// undecided.
func (p commandPolicy) judge(line string) (verdict policy.Verdict, decided bool) {
	commands, plain := parse(line)
	if entry := p.denied(commands, maxNesting); entry != nil {
		return policy.Verdict{Mode: policy.Deny, Rule: "sandbox.commands (deny " + strings.Join(entry, " ") + ")"}, true
	}
	if !plain || len(commands) == 0 {
		return policy.Verdict{}, false
	}
	var used []string
	for _, words := range commands {
		i := slices.IndexFunc(p.allow, func(entry []string) bool { return hasPrefix(words, entry) })
		if i < 0 || slices.ContainsFunc(p.deny, func(entry []string) bool { return mayMatch(words, entry) }) {
			return policy.Verdict{}, false
		}
		if entry := strings.Join(p.allow[i], " "); !slices.Contains(used, entry) {
			used = append(used, entry)
		}
	}
	return policy.Verdict{Mode: policy.Allow, Rule: "sandbox.commands (allow " + strings.Join(used, ", ") + ")"}, true
}

// denied returns the deny entry that matches one of the commands, or nil. It looks
// through wrappers such as env, sudo and sh -c.
func (p commandPolicy) denied(commands [][]string, depth int) []string {
	for _, words := range commands {
		starts := 1
		if slices.Contains([]string{"builtin", "command", "env", "exec", "nice", "nohup", "setsid", "sudo", "time", "timeout", "xargs"}, path.Base(words[0])) {
			starts = min(len(words), 16)
		}
		for start := range starts {
			words := words[start:]
			for _, entry := range p.deny {
				if sameProgram(words, entry) && hasPrefix(words[1:], entry[1:]) {
					return entry
				}
			}
			if script := innerScript(words); script != "" && depth > 0 {
				inner, _ := parse(script)
				if entry := p.denied(inner, depth-1); entry != nil {
					return entry
				}
			}
		}
	}
	return nil
}

func innerScript(words []string) string {
	switch path.Base(words[0]) {
	case "eval":
		return strings.Join(words[1:], " ")
	case "sh", "bash", "dash", "zsh":
		if len(words) > 2 && strings.HasPrefix(words[1], "-") && strings.Contains(words[1], "c") {
			return words[2]
		}
	}
	return ""
}

// mayMatch reports whether a command could be another way to write entry. For
// example, `git -C . push` and `git $(…)` could both be `git push`.
func mayMatch(words, entry []string) bool {
	return sameProgram(words, entry) && (slices.Contains(words, unknown) ||
		!slices.ContainsFunc(entry[1:], func(word string) bool { return !slices.Contains(words, word) }))
}

func sameProgram(words, entry []string) bool { return path.Base(words[0]) == path.Base(entry[0]) }

func hasPrefix(words, prefix []string) bool {
	return len(words) >= len(prefix) && slices.Equal(words[:len(prefix)], prefix)
}

// parse returns every simple command in the parts of line that parse. plain is
// true if the line does nothing but run those commands.
func parse(line string) (commands [][]string, plain bool) {
	// Shells and the parser may disagree about control characters and continued lines.
	plain = !strings.Contains(line, "\\\n") &&
		!strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
	for statement, err := range syntax.NewParser(syntax.KeepComments(true)).StmtsSeq(strings.NewReader(line)) {
		if err != nil {
			plain = false
			continue
		}
		syntax.Walk(statement, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				words := make([]string, len(call.Args))
				for i, word := range call.Args {
					words[i] = value(word)
				}
				commands = append(commands, words)
			}
			plain = plain && isPlain(node)
			return true
		})
	}
	return commands, plain
}

// isComplete reports whether a shell that has read script has no command left unfinished.
func isComplete(script string) bool {
	_, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	return !syntax.IsIncomplete(err) && !strings.HasSuffix(script, "\\\n")
}

// isPlain reports whether a node has no effect of its own. Only the listed nodes
// qualify, because assignments, arithmetic and most expansions can run code.
func isPlain(node syntax.Node) bool {
	switch n := node.(type) {
	case nil, *syntax.Stmt, *syntax.CallExpr, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block,
		*syntax.IfClause, *syntax.ProcSubst, *syntax.Word, *syntax.Lit:
		return true
	case *syntax.SglQuoted:
		return !n.Dollar
	case *syntax.DblQuoted:
		return !n.Dollar
	case *syntax.CmdSubst:
		return !n.Backquotes && !n.TempFile && !n.ReplyVar
	case *syntax.Redirect:
		if n.N != nil && n.N.Value != "1" && n.N.Value != "2" {
			return false
		}
		to := n.Word.Lit()
		return n.Op == syntax.DplOut && (to == "1" || to == "2") ||
			to == "/dev/null" && slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.RdrIn}, n.Op)
	}
	return false
}

// value returns a word with its quoting removed, or unknown.
func value(word *syntax.Word) string {
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if part.Value != "[" && strings.ContainsAny(part.Value, "*?[{~") {
				return unknown
			}
		case *syntax.SglQuoted:
		case *syntax.DblQuoted:
			if slices.ContainsFunc(part.Parts, func(p syntax.WordPart) bool { _, ok := p.(*syntax.Lit); return !ok }) {
				return unknown
			}
		default:
			return unknown
		}
	}
	fields, err := expand.Fields(&expand.Config{}, word)
	if err != nil || len(fields) != 1 {
		return unknown
	}
	return fields[0]
}
