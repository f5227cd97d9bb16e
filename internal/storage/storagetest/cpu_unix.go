//go:build unix

package storagetest

import (
	"syscall"
	"testing"
)

// reportCPU returns a function that reports the CPU time used since the call.
// Other work on the machine affects CPU time less than wall time.
func reportCPU(b *testing.B) func() {
	used := func() int64 {
		var usage syscall.Rusage
		OK(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	start := used()
	return func() { b.ReportMetric(float64(used()-start)/float64(b.N), "cpu-ns/op") }
}
