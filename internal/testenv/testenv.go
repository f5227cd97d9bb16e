// Package testenv skips tests that need something the machine lacks, or that are
// too slow for -short.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Missing skips a test that needs a service or tool that is not installed. CI
// installs them all, so in CI Missing fails the test instead.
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
