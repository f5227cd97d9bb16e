// Package testenv holds what tests share about the machine that they run on.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Missing skips a test for want of a service or a tool. CI installs them all,
// so there it fails the test.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must not skip this test: %s", why)
	}
	t.Skip(why)
}

// Program returns the path of a program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "install "+name+" to run this test")
	}
	return path
}

// SkipIfShort skips a slow test under `go test -short`. The reason says what takes the time.
func SkipIfShort(t testing.TB, reason string) {
	t.Helper()
	if testing.Short() {
		t.Skip("skipped by -short: " + reason)
	}
}
