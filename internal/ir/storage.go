package ir

import (
	"io/fs"
	"sync"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/memory"
	"github.com/tensorlathe/lathe/tensor"
)

// Storage holds the bytes of a large constant outside Go's heap. Its methods throw.
type Storage interface {
	// Lend calls use with the bytes, which must not outlive the call.
	Lend(use func([]byte))
	// Scan lends them in order, in pieces of which all but the last have a size.
	Scan(size int, use func([]byte))
	// CopyTo fills dst with them.
	CopyTo(dst []byte)
}

// Stored returns a constant of numbers, not a small one, whose bytes are in a storage such as a range of a file.
func Stored(typ *Type, storage Storage) *Constant {
	s := &stored{typ: typ, storage: storage}
	c := Lazy(typ, func() (contents *tensor.Tensor, err error) {
		defer diag.Catch(&err)
		return s.load(), nil
	})
	c.stored, c.scan = s, c.scanStored
	return c
}

// stored is where a constant's bytes are: first in its storage, then perhaps in a region, and last in the heap.
type stored struct {
	typ *Type

	mutex   sync.Mutex
	storage Storage
	region  *memory.Region
	data    []byte // Within the region.
	loans   int    // Of data. One that pins it never ends.
	heap    *tensor.Tensor
}

func (s *stored) size() int { return s.typ.Count() * s.typ.DType().Size() }

func (s *stored) tensorOf(data []byte) *tensor.Tensor {
	return diag.Must(tensor.FromBytes(s.typ.DType(), data, s.typ.shape...))
}

// load reads a storage anew each time, so that weights stream. What is in a region moves, so that it is held once.
func (s *stored) load() *tensor.Tensor {
	storage, heap := s.whereabouts()
	if heap != nil {
		return heap
	}
	data := make([]byte, s.size())
	if storage != nil {
		storage.CopyTo(data)
		return s.tensorOf(data)
	}
	s.lend(func(t *tensor.Tensor) {
		copy(data, t.Bytes())
		heap = s.tensorOf(data)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.heap = heap
	})
	return heap
}

func (s *stored) whereabouts() (Storage, *tensor.Tensor) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.storage, s.heap
}

func (s *stored) lend(use func(*tensor.Tensor)) {
	if storage, _ := s.whereabouts(); storage != nil {
		storage.Lend(func(data []byte) { use(s.tensorOf(data)) })
		return
	}
	if !s.region.Acquire() {
		diag.Throwf("the model is closed: %w", fs.ErrClosed)
	}
	defer s.region.Release()
	contents := s.beginLoan()
	defer s.endLoan()
	use(contents)
}

func (s *stored) beginLoan() *tensor.Tensor {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.loans++
	if s.heap != nil {
		return s.heap
	}
	return s.tensorOf(s.data)
}

func (s *stored) endLoan() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.loans--; s.loans == 0 && s.heap != nil {
		s.region.Discard(s.data)
	}
}

// Borrow calls use with the contents, which must not change, outlive the call or pass to another goroutine. Unlike
// Must, it makes no copy of what is stored. It throws.
func (c *Constant) Borrow(use func(*tensor.Tensor)) {
	switch {
	case c.stored != nil:
		c.stored.lend(use)
	case c.scan != nil && c.unreshaped() == c && !c.Small():
		c.withScratch(c.typ.Count(), func(data []byte) {
			c.CopyTo(data)
			use(dense.Reshape(c.vectorOf(data), c.typ.shape...))
		})
	case c.compute != nil && !c.Small():
		borrowAll(c.inputs, nil, func(contents []*tensor.Tensor) { use(c.compute(contents)) })
	default:
		use(c.Must())
	}
}

func borrowAll(constants []*Constant, borrowed []*tensor.Tensor, use func([]*tensor.Tensor)) {
	if len(constants) == 0 {
		use(borrowed)
		return
	}
	constants[0].Borrow(func(t *tensor.Tensor) { borrowAll(constants[1:], append(borrowed, t), use) })
}

// Pinned returns contents that last as long as the constant does and its model is open. It reports false if they
// are not in memory, and would have to be read or computed. It throws.
func (c *Constant) Pinned() ([]byte, bool) {
	switch c = c.unreshaped(); {
	case c.Small():
	case c.compute != nil || c.storage() != nil:
		return nil, false
	case c.stored != nil:
		return c.stored.beginLoan().Bytes(), true
	}
	return c.Must().Bytes(), true
}

// unreshaped returns the constant of which c is only a reshape, or c.
func (c *Constant) unreshaped() *Constant {
	for c.source != nil && c.permutation == nil {
		c = c.source
	}
	return c
}

// storage returns the storage that holds the bytes, or nil.
func (c *Constant) storage() Storage {
	if c.stored == nil {
		return nil
	}
	storage, _ := c.stored.whereabouts()
	return storage
}

// Detach copies what some constants have in storages to one region, which it returns for the caller to close. They
// then need no file. It throws, as check may between two copies.
func Detach(constants []*Constant, check func()) *memory.Region {
	var moving []*stored
	seen, size := map[*Constant]bool{}, 0
	for len(constants) > 0 {
		c := constants[0]
		if constants = constants[1:]; seen[c] {
			continue
		}
		seen[c], constants = true, append(constants, c.inputs...)
		if c.stored != nil {
			moving, size = append(moving, c.stored), size+memory.InLines(c.stored.size())
		} else if c.compute == nil && (c.Small() || c.typ.DType() == tensor.String) {
			c.Must() // It remembers.
		}
	}
	region := diag.Must(memory.NewRegion(size))
	free := region.Bytes()
	for _, s := range moving {
		check()
		s.moveTo(region, free[:s.size():s.size()])
		free = free[memory.InLines(s.size()):]
	}
	return region
}

func (s *stored) moveTo(region *memory.Region, data []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.storage.CopyTo(data)
	s.storage, s.region, s.data = nil, region, data
}
