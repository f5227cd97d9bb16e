package policy

import (
	"encoding/json"
	"slices"
)

// Groups is the set of groups that a person belongs to. The zero value is the
// empty set. Unlike a slice, it can be compared with ==, and so can a struct
// that holds it.
type Groups struct {
	names string // a sorted JSON list, or empty
}

// GroupsOf returns the set of the given names. It ignores empty ones.
func GroupsOf(names ...string) Groups {
	names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
	if len(names) == 0 {
		return Groups{}
	}
	list, _ := json.Marshal(names) // strings always encode
	return Groups{string(list)}
}

// Names returns the groups' names in order.
func (g Groups) Names() (names []string) {
	_ = json.Unmarshal([]byte(g.names), &names) // only the empty set is not a list
	return names
}
