package shell

import (
	"os"
	"testing"

	"github.com/paddock/paddock/sandbox"
)

func TestCommandsRunAfterTheCacheFolderIsRemoved(t *testing.T) {
	cache := t.TempDir()
	b := open(t, project(tree(t, t.TempDir(), map[string]string{"a": "a"})), sandbox.Config{CacheDir: cache})
	b.want("cat /ws/a", "a")
	must(t, os.RemoveAll(cache))
	b.want("cat /ws/a", "a")
	b.holds("/ws/a", "a")
}
