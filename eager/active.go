package eager

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
)

// activeTraces holds the trace that each goroutine is recording on a device.
//
// An op usually finds its trace through its operands. A random op may have only a constant shape, and must be
// recorded all the same, while other goroutines go on running ops on the device at once. So the trace is looked up by
// goroutine, as TensorFlow keeps its default graph by thread.
type activeTraces struct {
	count       atomic.Int32 // Saves ops the lookup while nothing is being traced.
	byGoroutine sync.Map
}

// enter makes t the calling goroutine's trace, until leave is called.
func (a *activeTraces) enter(t *trace) (leave func()) {
	id := goroutineID()
	outer, nested := a.byGoroutine.Swap(id, t)
	a.count.Add(1)
	return func() {
		a.count.Add(-1)
		if nested {
			a.byGoroutine.Store(id, outer)
		} else {
			a.byGoroutine.Delete(id)
		}
	}
}

// current returns the calling goroutine's trace, or nil.
func (a *activeTraces) current() *trace {
	if a.count.Load() == 0 {
		return nil
	}
	found, _ := a.byGoroutine.Load(goroutineID())
	t, _ := found.(*trace)
	return t
}

// goroutineID returns the start of a stack dump, as in "goroutine 7". Go has no other name for a goroutine.
func goroutineID() string {
	dump := make([]byte, 64)
	dump = dump[:runtime.Stack(dump, false)]
	id, _, _ := bytes.Cut(dump, []byte(" ["))
	return string(id)
}
