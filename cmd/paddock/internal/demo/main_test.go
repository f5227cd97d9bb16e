package demo_test

import (
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.IgnoreOuterFiles()
	m.Run()
}
