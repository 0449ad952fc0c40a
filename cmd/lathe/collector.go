package main

import (
	"runtime"
	"runtime/debug"

	"github.com/tensorlathe/lathe/internal/base/memory"
)

// startUpGarbage is about what compiling a large model allocates.
const startUpGarbage = 28 << 20

// runtimesOwn is the memory, besides the heap, that counts towards Go's limit.
const runtimesOwn = 16 << 20

// deferCollection shortens the time to a first result. The collector waits until the heap has outgrown
// startUpGarbage, and from then on runs as it would have.
func deferCollection() {
	percent, limit := debug.SetGCPercent(-1), debug.SetMemoryLimit(-1)
	go func() {
		// This leaves the heap a free range on huge pages, which saves thousands of page faults.
		memory.Allocate(startUpGarbage)
		runtime.GC()
		afterCollection(func() {
			debug.SetGCPercent(percent)
			debug.SetMemoryLimit(limit)
		})
		debug.SetMemoryLimit(min(limit, startUpGarbage+runtimesOwn))
	}()
}

func afterCollection(do func()) {
	runtime.AddCleanup(new([32]byte), func(struct{}) { do() }, struct{}{})
}
