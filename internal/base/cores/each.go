package cores

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
)

// Each does jobs 0 to count-1 on some workers, until one fails or ctx is done. The caller is worker 0, so the jobs
// start without waiting for a thread to wake.
//
// Neighbouring jobs tend to need the same things. So each worker has a run of them, and then helps with the others'.
func Each(ctx context.Context, workers, count int, do func(worker, job int) error) error {
	workers = max(1, min(workers, count))
	taken, errs := make([]atomic.Int64, workers), make([]error, workers)
	var failed atomic.Bool
	work := func(worker int) {
		for i := range workers {
			run := (worker + i) % workers
			first, end := run*count/workers, (run+1)*count/workers
			for !failed.Load() && ctx.Err() == nil {
				job := first + int(taken[run].Add(1)) - 1
				if job >= end {
					break
				}
				if errs[worker] = do(worker, job); errs[worker] != nil {
					failed.Store(true)
				}
			}
		}
	}
	var helpers sync.WaitGroup
	for worker := 1; worker < workers; worker++ {
		helpers.Go(func() { work(worker) })
	}
	work(0)
	helpers.Wait()
	return cmp.Or(ctx.Err(), cmp.Or(errs...))
}
