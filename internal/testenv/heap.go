package testenv

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// LiveHeap returns the bytes of the heap that are reachable. A test that measures the heap
// must not run in parallel with others.
func LiveHeap() int64 {
	runtime.GC()
	runtime.GC() // a sync.Pool empties after two collections
	return heapBytes()
}

// PeakHeap returns the most that the heap grows while fn runs, garbage included. It takes
// samples, so it can miss a peak but never overstates one.
func PeakHeap(fn func()) int64 {
	before := LiveHeap()
	done, peak := make(chan struct{}), make(chan int64)
	go func() {
		for most := before; ; most = max(most, heapBytes()) {
			select {
			case <-done:
				peak <- max(most, heapBytes())
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	func() {
		defer close(done)
		fn()
	}()
	return <-peak - before
}

func heapBytes() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
