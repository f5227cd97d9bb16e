package diskfs

import (
	"errors"
	"os"
	"testing"
)

func TestTwoSpellingsThatAreBothListedAreTwoNames(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(dir+"/a", nil, 0o644), os.Link(dir+"/a", dir+"/A")); err != nil {
		t.Fatal(err)
	}
	tree, err := Open(Folder(dir))
	if err != nil {
		t.Fatal(err)
	}
	defer tree.Close()
	if tree.IgnoresCase(Folder(dir)) {
		t.Error("a hard link was taken for a disk that ignores case")
	}
}
