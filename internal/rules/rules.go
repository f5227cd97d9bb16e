// Package rules judges paths against a list of [policy.Rule]. It works on path
// strings only. Package gate handles links, mounts and a file's other names.
package rules

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/paddock/paddock/policy"
)

// maxPatterns limits the patterns of a list, counted with braces expanded.
const maxPatterns = 100_000

// Options adjust how a list of rules is compiled.
type Options struct {
	// Label names the rules' owner in verdicts, such as "subagent reviewer".
	Label string
	// Readable lists paths that stay readable, with everything below them, under a
	// catch-all deny rule. Earlier rules still apply to them.
	Readable []string
	// Outer marks the rules of a layer, which no mode may loosen.
	Outer bool
}

// A RuleError says what is wrong with a rule.
type RuleError struct {
	Index int    // in the list, from 0
	Field string // operations, paths, mode, approvers or accept_edits
	Err   error
}

func (e *RuleError) Error() string { return fmt.Sprintf("rule %d: %s: %v", e.Index+1, e.Field, e.Err) }
func (e *RuleError) Unwrap() error { return e.Err }

// A Set is a compiled list of rules, safe for concurrent use.
type Set struct {
	entries     []entry // by rank
	fallback    entry
	read, write *node
	ignoresCase bool
	folded      func() *Set
}

// An entry is one of a rule's paths.
type entry struct {
	rule        int // from 1; 0 if the operator did not write it
	ops         policy.Op
	mode        policy.Mode
	glob        string
	patterns    []pattern
	text        string // for Verdict.Rule
	approvers   *policy.Approvers
	acceptEdits bool
}

// isCatchAll reports whether the entry matches op on every path.
func (e entry) isCatchAll(op policy.Op) bool {
	return e.ops&op != 0 && slices.ContainsFunc(e.patterns, pattern.matchesEverything)
}

// Compile checks and compiles a list of rules. A bad rule gives a [*RuleError].
func Compile(list []policy.Rule, opts Options) (*Set, error) {
	owner := ""
	if opts.Label != "" {
		owner = " of " + opts.Label
	}
	var entries []entry
	count := 0
	for i, rule := range list {
		switch {
		case rule.Ops == 0 || rule.Ops > policy.Read|policy.Write:
			return nil, &RuleError{i, "operations", errors.New("name read, write or both")}
		case rule.Mode > policy.Deny:
			return nil, &RuleError{i, "mode", fmt.Errorf("unknown mode %d; use allow, interrupt or deny", rule.Mode)}
		case len(rule.Paths) == 0:
			return nil, &RuleError{i, "paths", errors.New(`name at least one pattern; "/**" is every path`)}
		}
		approvers, err := compileApprovers(rule)
		if err != nil {
			return nil, &RuleError{i, "approvers", err}
		}
		if err := checkAcceptEdits(rule, opts); err != nil {
			return nil, &RuleError{i, "accept_edits", err}
		}
		for _, glob := range rule.Paths {
			patterns, err := parse(glob)
			if err != nil {
				return nil, &RuleError{i, "paths", err}
			}
			if count += len(patterns); count > maxPatterns {
				return nil, &RuleError{i, "paths", fmt.Errorf("the rules hold more than %d patterns; use wildcards", maxPatterns)}
			}
			for j := range patterns {
				patterns[j].subtree = patterns[j].subtree || rule.Mode != policy.Allow
			}
			text := fmt.Sprintf("rule %d%s (%v %v %s)", i+1, owner, rule.Mode, rule.Ops, glob)
			entries = append(entries, entry{i + 1, rule.Ops, rule.Mode, glob, patterns, text, approvers, rule.AcceptEdits && rule.Mode == policy.Interrupt})
		}
	}
	entries, err := withReadable(entries, opts.Readable)
	if err != nil {
		return nil, err
	}
	return build(entries, entry{text: "no rule" + owner + " matches (allowed by default)"}, false), nil
}

// withReadable inserts entries that allow reading paths just before the
// catch-all deny, if there is one.
func withReadable(entries []entry, paths []string) ([]entry, error) {
	var implicit []entry
	for _, typed := range paths {
		name, err := Clean(typed)
		if err != nil {
			return nil, err
		}
		implicit = append(implicit, entry{
			ops: policy.Read, glob: name, patterns: []pattern{literalPattern(name)},
			text: fmt.Sprintf("memory and skills are readable (allow read %s)", name),
		})
	}
	at := slices.IndexFunc(entries, func(e entry) bool { return e.isCatchAll(policy.Read) })
	if at < 0 || entries[at].mode != policy.Deny || implicit == nil {
		return entries, nil
	}
	// The catch-all rule may also list narrower paths. Those are ordinary denies, so
	// they go before the inserted entries.
	before, after := slices.Clone(entries[:at]), []entry(nil)
	for _, e := range entries[at:] {
		if e.rule == entries[at].rule && !e.isCatchAll(policy.Read) {
			before = append(before, e)
		} else {
			after = append(after, e)
		}
	}
	return slices.Concat(before, implicit, after), nil
}

func build(entries []entry, fallback entry, ignoresCase bool) *Set {
	s := &Set{entries: entries, fallback: fallback, read: newNode(), write: newNode(), ignoresCase: ignoresCase}
	for r, e := range entries {
		for _, p := range e.patterns {
			if ignoresCase {
				p = p.folded()
			}
			if e.ops&policy.Read != 0 {
				s.read.add(p, rank(r), e.mode)
			}
			if e.ops&policy.Write != 0 {
				s.write.add(p, rank(r), e.mode)
			}
		}
	}
	s.folded = sync.OnceValue(func() *Set {
		if ignoresCase {
			return s
		}
		return build(entries, fallback, true)
	})
	return s
}

// Folded returns the same rules for a file system that ignores letter case and
// Unicode normal form.
func (s *Set) Folded() *Set { return s.folded() }

// Judge returns the verdict for an operation on a clean path. For Read|Write
// it is the stricter of the two.
func (s *Set) Judge(op policy.Op, cleanPath string) policy.Verdict {
	if op != policy.Read && op != policy.Write {
		read, write := s.Judge(policy.Read, cleanPath), s.Judge(policy.Write, cleanPath)
		if read.Mode > write.Mode {
			return read
		}
		return write
	}
	e := s.decide(op, cleanPath)
	return policy.Verdict{Mode: e.mode, Op: op, Path: cleanPath, Rule: e.text}
}

// Pattern returns the pattern that decides one operation on a path, as it was
// written, or "" if none matches.
func (s *Set) Pattern(op policy.Op, cleanPath string) string { return s.decide(op, cleanPath).glob }

func (s *Set) decide(op policy.Op, cleanPath string) *entry {
	return s.entry(s.trie(op).match(s.normalize(cleanPath)))
}

func (s *Set) entry(r rank) *entry {
	if r == unmatched {
		return &s.fallback
	}
	return &s.entries[r]
}

func (s *Set) trie(op policy.Op) *node {
	if op == policy.Read {
		return s.read
	}
	return s.write
}

func (s *Set) normalize(cleanPath string) string {
	if s.ignoresCase {
		return Fold(cleanPath)
	}
	return cleanPath
}

// Modes is a set of modes.
type Modes uint8

// Has reports whether the set holds a mode.
func (m Modes) Has(mode policy.Mode) bool { return m&(1<<mode) != 0 }

// Only reports whether the set holds a mode and no other.
func (m Modes) Only(mode policy.Mode) bool { return m == 1<<mode }

// Below returns the modes that paths strictly below a clean path may get. The
// result is conservative: it includes every mode that such a path gets, and may
// include others.
func (s *Set) Below(op policy.Op, dir string) Modes {
	if op != policy.Read && op != policy.Write {
		return s.Below(policy.Read, dir) | s.Below(policy.Write, dir)
	}
	var buffers stateBuffers
	states, covering := s.trie(op).walk(s.normalize(dir), &buffers)
	for _, state := range states {
		covering = min(covering, state.below)
	}
	modes := Modes(1) << s.entry(covering).mode
	for _, state := range states {
		for mode, best := range state.ahead {
			if best < covering {
				modes |= 1 << mode
			}
		}
	}
	return modes
}

// Literals returns, sorted, the paths that deny and interrupt patterns name
// without a wildcard. "/a/**" names "/a". An earlier rule may overrule them.
func (s *Set) Literals(op policy.Op) []string {
	var paths []string
	for _, e := range s.entries {
		if e.ops&op == 0 || e.mode == policy.Allow {
			continue
		}
		for _, p := range e.patterns {
			if name, whole := p.anchor(); whole {
				paths = append(paths, name)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Match compiles patterns into a function that tests clean paths. The patterns
// match as they do in an allow rule: "/a" matches only that path, and "/a/**"
// also matches everything below it.
func Match(patterns []string) (func(cleanPath string) bool, error) {
	root := newNode()
	for _, glob := range patterns {
		parsed, err := parse(glob)
		if err != nil {
			return nil, err
		}
		for _, p := range parsed {
			root.add(p, 0, policy.Allow)
		}
	}
	return func(cleanPath string) bool { return root.match(cleanPath) != unmatched }, nil
}
