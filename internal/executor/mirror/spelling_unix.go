//go:build unix

package mirror

import (
	"fmt"
	"maps"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/paddock/paddock/internal/rules"
)

// foldingOf returns a function that is equal for the names that a tree's disk
// takes for one, or nil if it tells all names apart.
func foldingOf(home dir) (func(string) string, error) {
	const composed, decomposed = "caf\u00e9", "cafe\u0301"
	finds := func(name string) bool {
		found, _, _ := home.stat(name)
		return found.exists()
	}
	if finds("FILES") {
		return rules.Fold, nil
	}
	// APFS ignores the normal form even where it heeds case.
	if _, err := home.mkdir(incomingName+"/"+composed, ownerAccess); err != nil || !finds(incomingName+"/"+decomposed) {
		return nil, err
	}
	return norm.NFC.String, nil
}

// checkSpellings fails if the mirror could not hold all of a directory's entries.
func (t *Tree) checkSpellings(p string, entries []Entry) error {
	if t.fold == nil {
		return nil
	}
	names := make(map[string]string, len(entries))
	for _, e := range entries {
		if other, taken := names[t.fold(e.Name)]; taken {
			return fmt.Errorf("commands run in a copy of the files, and the disk that holds it takes %+q and %+q for one name: "+
				"rename one, deny reading it, or keep Paddock's data folder on a disk that tells them apart", join(p, min(other, e.Name)), join(p, max(other, e.Name)))
		}
		names[t.fold(e.Name)] = e.Name
	}
	return nil
}

// respelled returns the names of n's children that a directory now lists with
// another spelling. Looking one up would find the entry that has taken its place.
func (t *Tree) respelled(n *node, listed []string) map[string]bool {
	if t.fold == nil {
		return nil
	}
	spellings, gone := make(map[string]string, len(listed)), map[string]bool{}
	for _, name := range listed {
		spellings[t.fold(name)] = name
	}
	for name := range n.Children {
		if now, ok := spellings[t.fold(name)]; ok && now != name {
			gone[name] = true
		}
	}
	return gone
}

// isTaken reports whether a name that c does not have in the mirror leads to a sibling's file.
func (t *Tree) isTaken(c *node, name string) bool {
	if t.fold == nil || c.Local.exists() {
		return false
	}
	for other, sibling := range c.parent.Children {
		if sibling.Local.exists() && t.fold(other) == t.fold(name) {
			return true
		}
	}
	return false
}

// unwantedFirst returns the names of n's children. Those that are to be removed
// come first, since each may be in the way of another spelling.
func unwantedFirst(n *node, wanted map[string]*Entry) []string {
	names := make([]string, 0, len(n.Children))
	for name := range n.Children {
		if wanted[name] == nil {
			names = append(names, name)
		}
	}
	return slices.AppendSeq(names, maps.Keys(wanted))
}
