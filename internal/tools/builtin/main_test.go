package builtin_test

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	// A default that -rapid.seed=0 turns back into a random one.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
