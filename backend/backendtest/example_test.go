package backendtest_test

import (
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/backend/backendtest"
)

func ExampleRun() {
	// In a test file, this is func TestConformance(t *testing.T).
	_ = func(t *testing.T) {
		backendtest.Run(t, func(t *testing.T) backend.Backend { return backend.Disk(t.TempDir()) })
	}
}
