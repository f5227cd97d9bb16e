//go:build unix

package storagetest

import (
	"syscall"
	"testing"
)

// reportCPU reports the processor time from now until its result is called,
// which other work on the machine disturbs less than the clock's.
func reportCPU(b *testing.B) func() {
	used := func() int64 {
		var usage syscall.Rusage
		OK(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	start := used()
	return func() { b.ReportMetric(float64(used()-start)/float64(b.N), "cpu-ns/op") }
}
