package host

import (
	"slices"
	"weak"

	"github.com/tensorlathe/lathe/tensor"
)

// A call writes a variable's tensor in place if nobody else can see it. Whoever comes to need the earlier contents,
// be it another call or this one, gets a copy in which the writes are undone.

// lease is a call's hold on a buffer.
type lease struct {
	*buffer
	resource Resource
	// pinned means that the buffer came from the store. Otherwise only this call can reach it.
	pinned bool
	// donated means that it is the caller's, who gets it back as it was if the call fails.
	donated bool
	// assigned means that, for this call, the resource's value is the buffer after the first mark writes of its log.
	assigned bool
	mark     int
}

// pin keeps other calls from writing a variable's present tensor. It needs the store's mutex.
func (t *Transaction) pin(resource Resource) {
	switch b := t.store.owned[resource]; {
	case b == nil:
	case b.writer != nil:
		t.store.disown(resource)
	default:
		b.pins++
		t.leases = append(t.leases, lease{buffer: b, resource: resource, pinned: true, assigned: true})
	}
}

// Donate lets the call write one of its caller's tensors in place.
func (t *Transaction) Donate(x *tensor.Tensor) {
	b := &buffer{tensor: x, writer: t}
	t.donated = append(t.donated, b)
	t.leases = append(t.leases, lease{buffer: b, donated: true})
}

func (t *Transaction) releaseAll() {
	t.store.mutex.Lock()
	defer t.store.mutex.Unlock()
	for _, l := range t.leases {
		if !l.pinned {
			continue
		}
		l.pins--
		if l.writer == t {
			l.rollBack(0)
			l.finish()
		}
	}
}

func (t *Transaction) leaseOf(x *tensor.Tensor) *lease {
	for i := range t.leases {
		if t.leases[i].tensor == x {
			return &t.leases[i]
		}
	}
	return nil
}

func (t *Transaction) leaseOfVariable(resource Resource) *lease {
	for i := range t.leases {
		if l := &t.leases[i]; l.assigned && l.resource == resource {
			return l
		}
	}
	return nil
}

// assign notes that x is a variable's value. A buffer serves one variable at most.
func (t *Transaction) assign(resource Resource, x *tensor.Tensor) {
	switch l := t.leaseOf(x); {
	case l == nil:
	case l.resource != resource && (l.pinned || l.assigned):
		t.Share(x)
	default:
		l.resource, l.assigned, l.mark = resource, true, len(l.undo)
	}
}

// restoreVariable gives a variable a copy of its value, if its buffer has been written since it was assigned.
func (t *Transaction) restoreVariable(l *lease) {
	if l.assigned && len(l.undo) > l.mark {
		t.written[l.resource] = l.copyAt(l.mark)
		l.assigned = false
	}
}

// detach takes a buffer away from the store, so that it never has to be rolled back.
func (t *Transaction) detach(l *lease) {
	t.restoreVariable(l)
	if !l.pinned {
		return
	}
	t.store.mutex.Lock()
	defer t.store.mutex.Unlock()
	if t.store.owned[l.resource] == l.buffer {
		t.store.disown(l.resource)
	}
	l.pins--
	l.pinned = false
}

// Share promises that a value never changes again, so that it can be kept, viewed or handed out.
func (t *Transaction) Share(value Value) {
	x, _ := value.(*tensor.Tensor)
	if l := t.leaseOf(x); l != nil {
		t.detach(l)
		t.leases = slices.DeleteFunc(t.leases, func(l lease) bool { return l.tensor == x })
	}
}

// Forget tells the transaction that the call no longer holds some tensors, so that their memory can go.
func (t *Transaction) Forget(isHeld func(*tensor.Tensor) bool) {
	t.leases = slices.DeleteFunc(t.leases, func(l lease) bool { return !l.pinned && !l.assigned && !isHeld(l.tensor) })
}

// claim reports whether the call may write a buffer in place.
func (t *Transaction) claim(l *lease) bool {
	if !l.pinned {
		return true
	}
	t.store.mutex.Lock()
	defer t.store.mutex.Unlock()
	if t.store.owned[l.resource] == l.buffer && l.pins == 1 {
		l.writer = t
	}
	return l.writer == t
}

// Editor overwrites spans of one tensor.
type Editor struct {
	lease *lease
	data  []byte
}

// Span returns the bytes from start on, for the caller to change.
func (e Editor) Span(start, length int) []byte {
	bytes := e.data[start:][:length]
	e.lease.touch(span{start: start, length: length})
	if e.lease.pinned || e.lease.assigned || e.lease.donated {
		e.lease.save(start, bytes)
	}
	return bytes
}

// Edit returns x as write changes it, in so many spans of one length. That is x itself if no other call reads it,
// and if this one has no more use for the old contents.
func (t *Transaction) Edit(x *tensor.Tensor, lastUse bool, spans, length int, write func(Editor)) *tensor.Tensor {
	l, logBytes := t.leaseOf(x), spans*(length+spanBytes)
	copyIsCheaper := logBytes > len(x.Bytes())
	if l != nil && l.donated { // Its log cannot be dropped.
		copyIsCheaper = l.logBytes()+logBytes > len(x.Bytes())
	}
	if l == nil || !lastUse || copyIsCheaper || !t.claim(l) {
		copied := &buffer{tensor: x.Clone(), writer: t}
		if l == nil { // Only a tensor with a lease can change.
			copied.origin = weak.Make(x)
		}
		t.leases = append(t.leases, lease{buffer: copied})
		l = &t.leases[len(t.leases)-1]
	}
	data := l.tensor.Bytes()
	if l.logBytes()+logBytes > len(data) {
		t.dropLog(l)
	}
	if l.pinned {
		t.store.mutex.Lock()
		defer t.store.mutex.Unlock()
	}
	write(Editor{lease: l, data: data})
	return l.tensor
}

// dropLog trades an undo log for a copy, so that the log stays within the size of its variable.
func (t *Transaction) dropLog(l *lease) {
	t.detach(l)
	if l.assigned {
		t.written[l.resource] = l.tensor.Clone()
		l.assigned = false
	}
	l.undo, l.saved = nil, nil
}
