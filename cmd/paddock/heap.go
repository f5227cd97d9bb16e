package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	defaultGCPercent = 100
	minGCPercent     = 25
	// heapHeadroom is how much garbage may gather, as long as that is between the two percentages.
	heapHeadroom = 12 << 20
)

// limitHeapGrowth makes the garbage collector run earlier once the heap is large,
// unless GOGC is set. By default the heap grows to twice what is live, and in a large
// project most of that is a record for each file, which stays for the whole process.
func limitHeapGrowth() {
	if os.Getenv("GOGC") == "" {
		adjustAfterCollection(defaultGCPercent)
	}
}

func adjustAfterCollection(percent int) {
	// The object holds a pointer, so that the runtime does not batch it with live ones.
	runtime.AddCleanup(new(*byte), func(was int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		now := int(min(max(100*heapHeadroom/(live[0].Value.Uint64()+1), minGCPercent), defaultGCPercent))
		if now != was {
			debug.SetGCPercent(now)
		}
		adjustAfterCollection(now)
	}, percent)
}
