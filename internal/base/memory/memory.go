// Package memory allocates the blocks that kernels work on.
package memory

import "unsafe"

// CacheLine is the bytes in one.
const CacheLine = 64

const hugePage = 2 << 20

// Allocate returns zeroed memory that starts on a cache line. Large blocks get huge pages where the
// system has them, which spares kernels most misses of the address cache, and loading most page faults.
func Allocate(size int) []byte {
	if size < hugePage/2 {
		return aligned(size, CacheLine)
	}
	memory := aligned((size+hugePage-1)&^(hugePage-1), hugePage)
	adviseHugePages(memory)
	return memory[:size:size]
}

func aligned(size, alignment int) []byte {
	memory := make([]byte, size+alignment)
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(memory))) & uintptr(alignment-1))
	return memory[skip : skip+size : skip+size]
}
