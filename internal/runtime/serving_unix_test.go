//go:build unix

package runtime_test

import (
	"syscall"
	"testing"
	"time"
)

// BenchmarkIdle reports the processor time that a model takes between calls.
func BenchmarkIdle(b *testing.B) {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	serve(b, classifier).call(images(1, servedSide), named{})
	time.Sleep(100 * time.Millisecond) // For the collection that loading began.
	before := used()
	for b.Loop() {
		time.Sleep(200 * time.Millisecond)
	}
	b.ReportMetric(100*(used()-before).Seconds()/b.Elapsed().Seconds(), "%cpu")
}
