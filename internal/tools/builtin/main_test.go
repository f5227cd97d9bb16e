package builtin_test

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	// The seed is fixed by default. Pass -rapid.seed=0 for a random one.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
