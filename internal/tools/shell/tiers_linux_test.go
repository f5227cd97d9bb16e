package shell

import (
	"testing"

	"github.com/paddock/paddock/internal/executor/container/containertest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/sandbox"
)

var (
	withMounts = sandbox.Config{Launcher: sandbox.Namespaces}
	inPlace    = sandbox.Config{Isolation: sandbox.Landlock}
)

func isInPlace(cfg sandbox.Config) bool { return cfg.Isolation == inPlace.Isolation }

// eachTier runs a test of the boundary, which every way of confining commands builds for itself.
func eachTier(t *testing.T, test func(*testing.T, sandbox.Config)) {
	eachLayout(t, test)
	t.Run(sandbox.Bubblewrap, func(t *testing.T) {
		testenv.SkipIfShort(t, "repeats the test with the second launcher")
		test(t, sandbox.Config{Launcher: sandbox.Bubblewrap})
	})
	if asNobody() { // that user has no containers
		return
	}
	t.Run(sandbox.Container, func(t *testing.T) {
		testenv.SkipIfShort(t, "starts containers")
		podman := containertest.New(t, "bash", "curl", "flock", "grep", "head", "tail")
		test(t, sandbox.Config{Isolation: sandbox.Container, Image: podman.Image, Runtime: podman.Runtime})
	})
}

// eachLayout runs a test with mounts and in place. Above the executor, every tier is like one of the two.
func eachLayout(t *testing.T, test func(*testing.T, sandbox.Config)) {
	t.Run(sandbox.Namespaces, func(t *testing.T) { test(t, withMounts) })
	t.Run(sandbox.Landlock, func(t *testing.T) {
		testenv.SkipIfShort(t, "repeats the test in place")
		test(t, inPlace)
	})
}

// eitherLayout is [eachLayout] for a slow test in which the user makes no
// difference. It runs with mounts, and in place when TestUnprivileged repeats it.
func eitherLayout() sandbox.Config {
	if asNobody() {
		return inPlace
	}
	return sandbox.Config{}
}
