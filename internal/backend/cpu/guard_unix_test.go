//go:build unix

package cpu_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

// guarded copies each tensor to between two pages that fault, touching the second or else the first.
func guarded(t *testing.T, tensors []*tensor.Tensor, atEnd bool) (copies []*tensor.Tensor, free func()) {
	t.Helper()
	page := os.Getpagesize()
	var mappings [][]byte
	for _, original := range tensors {
		size := len(original.Bytes())
		length := (dense.CeilDiv(size, page) + 3) * page
		mapping := diag.Must(unix.Mmap(-1, 0, length, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON))
		usable := mapping[page : len(mapping)-page]
		if err := unix.Mprotect(usable, unix.PROT_READ|unix.PROT_WRITE); err != nil {
			t.Fatal(err)
		}
		if atEnd {
			usable = usable[len(usable)-size:]
		}
		copy(usable, original.Bytes())
		copies = append(copies, diag.Must(tensor.FromBytes(original.DType(), usable[:size], original.Shape()...)))
		mappings = append(mappings, mapping)
	}
	return copies, func() {
		for _, mapping := range mappings {
			if err := unix.Munmap(mapping); err != nil {
				t.Error(err)
			}
		}
	}
}
