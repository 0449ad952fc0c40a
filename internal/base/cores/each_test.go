package cores

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
)

func TestEachDoesEveryJobOnce(t *testing.T) {
	for workers := range 6 {
		for count := range 40 {
			done, busy := make([]atomic.Int32, count), make([]atomic.Bool, max(workers, 1))
			err := Each(t.Context(), workers, count, func(worker, job int) error {
				if busy[worker].Swap(true) {
					return errors.New("two goroutines are one worker")
				}
				defer busy[worker].Store(false)
				done[job].Add(1)
				return nil
			})
			for job := range done {
				if times := done[job].Load(); times != 1 || err != nil {
					t.Fatalf("%d workers did job %d of %d %d times, with the error %v", workers, job, count, times, err)
				}
			}
		}
	}
}

func TestEachStopsEarly(t *testing.T) {
	failure, last := errors.New("failure"), 0
	err := Each(t.Context(), 1, 10, func(_, job int) error {
		if last = job; job == 3 {
			return failure
		}
		return nil
	})
	if !errors.Is(err, failure) || last != 3 {
		t.Errorf("a failure at job 3 gives %v after job %d", err, last)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var done atomic.Int32
	err = Each(ctx, 3, 100, func(int, int) error {
		cancel()
		done.Add(1)
		return nil
	})
	if !errors.Is(err, context.Canceled) || done.Load() > 3 {
		t.Errorf("cancelling gives %v after %d jobs", err, done.Load())
	}
}
