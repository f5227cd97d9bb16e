package rules

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock/paddock/policy"
)

// OnHost returns the rules for a mount of the host folder hostDir, with the deny and
// interrupt patterns that begin with "/**/" also matching the files' host paths. It
// returns nil if that adds nothing to s. Both paths are clean and use slashes.
func (s *Set) OnHost(mountPath, hostDir string, ignoresCase bool) *Set {
	if ignoresCase {
		hostDir = Fold(hostDir)
	}
	mount := literalPattern(mountPath).segments
	var entries []entry
	for _, e := range s.entries {
		onHost := e
		onHost.text, onHost.patterns = e.text+", by the path on the host", nil
		for _, p := range e.patterns {
			if e.mode == policy.Allow || !p.startsDeep() {
				continue
			}
			if ignoresCase {
				p = p.folded()
			}
			for _, rest := range p.restsAfter(hostDir) {
				onHost.patterns = append(onHost.patterns, pattern{segments: slices.Concat(mount, rest), subtree: true})
			}
		}
		if entries = append(entries, e); onHost.patterns != nil {
			entries = append(entries, onHost)
		}
	}
	if len(entries) == len(s.entries) {
		return nil
	}
	return build(entries, s.fallback, ignoresCase)
}

// Unanchored returns the rules with only the patterns that begin with "/**/", which
// mean the same wherever a folder is mounted.
func (s *Set) Unanchored() *Set {
	entries := slices.Clone(s.entries)
	for i, e := range entries {
		entries[i].patterns = slices.DeleteFunc(slices.Clone(e.patterns), func(p pattern) bool { return !p.startsDeep() || p.matchesEverything() })
	}
	return build(entries, s.fallback, s.ignoresCase)
}

func (p pattern) startsDeep() bool { return len(p.segments) > 0 && p.segments[0].deep }

// restsAfter returns what remains to be matched below dir, for each match of p that
// begins in dir or above it. The pattern starts with "**" and matches whole subtrees.
func (p pattern) restsAfter(dir string) (rests [][]segment) {
	// matched[i] says that the first i segments can match the names so far.
	matched := make([]bool, len(p.segments)+1)
	matched[0], matched[1] = true, true
	for name := range strings.FieldsFuncSeq(dir, isSlash) {
		next := make([]bool, len(matched))
		for i, s := range p.segments {
			if s.deep {
				next[i] = next[i] || matched[i]
				next[i+1] = next[i]
			} else {
				next[i+1] = matched[i] && doublestar.MatchUnvalidated(s.glob(), name)
			}
		}
		if matched = next; matched[len(p.segments)] {
			return [][]segment{nil}
		}
	}
	for i := 2; i < len(p.segments); i++ {
		if matched[i] {
			rests = append(rests, p.segments[i:])
		}
	}
	return rests
}
