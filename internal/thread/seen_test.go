package thread

import (
	"fmt"
	"iter"
	"testing"

	"github.com/paddock/paddock/workspace"
)

// countedFiles counts how often it is asked anything.
type countedFiles struct{ calls int }

func (f *countedFiles) Key(path string) string { f.calls++; return path }

func (f *countedFiles) Changes(set workspace.ChangeSet) iter.Seq2[workspace.Change, error] {
	f.calls++
	return func(yield func(workspace.Change, error) bool) { yield(set.Preview[0], nil) }
}

func (*countedFiles) IsUnchanged(workspace.Change, Version) (bool, error) { return true, nil }

func TestUnseenCostsNoMoreOnALongThread(t *testing.T) {
	log, _ := openLog(t)
	log.Append(&Entry{Kind: KindRun, Run: &Run{RecordsReads: true}})
	replace := func(from int) []workspace.Change {
		version := func(n int) *workspace.Node { return &workspace.Node{Kind: workspace.File, Hash: fmt.Sprint(n)} }
		return []workspace.Change{{Path: "/a", Before: version(from), After: version(from + 1)}}
	}
	wantUnseen := func(version, want int) (calls int) {
		t.Helper()
		files := new(countedFiles)
		if paths, err := log.Unseen(replace(version), files); err != nil || len(paths) != want {
			t.Fatalf("version %d: got %v, %v", version, paths, err)
		}
		return files.calls
	}
	for i := range 500 {
		if calls := wantUnseen(i, 0); calls > 3 {
			t.Fatalf("write %d took %d calls", i, calls)
		}
		log.Append(&Entry{Kind: KindApplied, Reversal: Reversal{Redoes: 1}, Set: &workspace.ChangeSet{Modified: 1, Preview: replace(i)}})
	}
	wantUnseen(499, 1)
	wantUnseen(500, 0)
	log.Append(&Entry{Kind: KindBranch, Parent: 11})
	wantUnseen(500, 1)
	wantUnseen(10, 0)
}
