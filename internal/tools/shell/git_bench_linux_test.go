package shell

import (
	"fmt"
	"testing"
	"time"

	"github.com/paddock/paddock/sandbox"
)

// BenchmarkGitStatus compares a later `git status` among 20,000 files, one of them hidden, with the same on the host.
func BenchmarkGitStatus(b *testing.B) {
	files := map[string]string{".env": marker}
	for i := range 20_000 {
		files[fmt.Sprintf("%d/%d/%d.go", i/1000, i/20, i)] = fmt.Sprintln("package p //", i)
	}
	dir := tree(b, b.TempDir(), files)
	time.Sleep(time.Second) // git rereads files that are as new as the index
	shell(b, dir, "git init -q; git add -A; git -c gc.auto=0 commit -qm first; git gc -q")
	s := open(b, project(dir, noEnv), sandbox.Config{CacheDir: b.TempDir(), Timeout: time.Hour})
	s.ok("git status")
	compare(b, func() { s.ok("git status") }, func() { shell(b, dir, "git status") })
}
