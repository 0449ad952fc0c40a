package limit

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// ErrEndless is the failure of a call whose loops have outlasted a Patience.
var ErrEndless = errors.New("a loop does not end")

// Patience ends calls on made-up inputs, for which a model's loop may never finish. It counts iterations as
// well as time, so that a model that is merely large is left alone.
type Patience struct {
	deadline   time.Time
	iterations atomic.Int64
}

const minIterations = 1024

type patienceKey struct{}

// WithPatience returns a context in which loops fail, once they have iterated many times and for this long.
func WithPatience(ctx context.Context, wait time.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, &Patience{deadline: time.Now().Add(wait)})
}

// PatienceOf returns a context's patience, or nil if its loops may run for ever.
func PatienceOf(ctx context.Context) *Patience {
	patience, _ := ctx.Value(patienceKey{}).(*Patience)
	return patience
}

// Iterate counts one iteration of a loop, and returns ErrEndless if it is one too many.
func (p *Patience) Iterate() error {
	if p != nil && p.iterations.Add(1) > minIterations && time.Now().After(p.deadline) {
		return ErrEndless
	}
	return nil
}
