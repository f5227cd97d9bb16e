package diskfs

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
)

func TestAKeptDirectoryIsNotUsedAfterTheViewMovesIt(t *testing.T) {
	tree, err := Open(Folder(t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	defer tree.Close()
	view := tree.Forced()
	view.KeepOpen(true)
	defer view.KeepOpen(false)
	w := view.Writer("tag", true)
	err = errors.Join(
		w.Write("a", fs.ModeDir|0o755, nil),
		w.Write("a/b", fs.ModeDir|0o755, nil),
		w.Write("a/b/file", 0o644, strings.NewReader("content")),
		w.Move("a", "moved"),
		w.Sync(),
	)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := view.Stat("a/b/file"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the old name gives %v", err)
	}
	if _, err := view.Stat("moved/b/file"); err != nil {
		t.Errorf("the new name gives %v", err)
	}
}
