package gate

import (
	"slices"
	"time"

	"github.com/paddock/paddock/workspace"
)

// newTimes gives times to the files whose content an undo or a redo replaces. With
// its old time, such a file would look older than what was built from the content
// that it replaces. The new times are in the order of the old ones, so that an output
// that was out of date still is. A nil *newTimes leaves every time as it is.
type newTimes struct {
	old   []time.Time
	first time.Time // the earliest new time; old is sorted once this is set
}

func needsNewTime(c workspace.Change) bool {
	return c.Before != nil && c.After != nil && c.After.ModTime != "" && !sameContent(c.Before, c.After)
}

// add must be called with each change of the set before the first call of timeFor.
func (t *newTimes) add(c workspace.Change) {
	if t != nil && needsNewTime(c) {
		t.old = append(t.old, modTimeOf(c.After))
	}
}

// timeFor returns the time to write a change's after side with.
func (t *newTimes) timeFor(c workspace.Change) time.Time {
	if t == nil || !needsNewTime(c) {
		return modTimeOf(c.After)
	}
	if t.first.IsZero() {
		slices.SortFunc(t.old, time.Time.Compare)
		t.first = time.Now()
	}
	rank, _ := slices.BinarySearchFunc(t.old, modTimeOf(c.After), time.Time.Compare)
	return t.first.Add(time.Duration(rank) * time.Microsecond)
}
