package runtime

import (
	"io"
	"sync/atomic"
)

// Weights is the memory or the files that hold a module's constants, which derived models share. Nil is none.
type Weights struct {
	holder io.Closer
	users  atomic.Int64
}

// NewWeights counts its caller as a user.
func NewWeights(holder io.Closer) *Weights {
	w := &Weights{holder: holder}
	w.Retain()
	return w
}

// Retain adds a user. There must be one already.
func (w *Weights) Retain() {
	if w != nil {
		w.users.Add(1)
	}
}

// Release closes the holder after its last user.
func (w *Weights) Release() error {
	if w == nil || w.users.Add(-1) > 0 {
		return nil
	}
	return w.holder.Close()
}
