//go:build !unix

package storagetest

import "testing"

func reportCPU(*testing.B) func() { return func() {} }
