package memory

import "sync"

// Slabs hands out blocks that live about as long as one another, from huge pages. A slab is freed with
// its last block. The zero value is ready to use.
type Slabs struct {
	mutex sync.Mutex
	free  []byte
	given int
}

// Allocate is as the function of that name.
func (s *Slabs) Allocate(size int) []byte {
	const slab = 2 * hugePage
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.given += size; s.given < hugePage/2 || size > slab/2 {
		return Allocate(size)
	}
	if len(s.free) < size {
		s.free = Allocate(slab)
	}
	block := s.free[:size:size]
	s.free = s.free[(size+CacheLine-1)&^(CacheLine-1):]
	return block
}
