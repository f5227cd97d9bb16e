package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAMacKeepsTheDataFolderThatItHas(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("XDG_STATE_HOME", "")
	for _, want := range []string{".local/state/paddock", "Library/Application Support/paddock"} {
		want = filepath.Join(home, want)
		if err := os.MkdirAll(want, 0o700); err != nil {
			t.Fatal(err)
		}
		if got, err := dataRootOn("darwin"); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
