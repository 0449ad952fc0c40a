//go:build amd64 || arm64

package native

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapExecutable never has memory writable and executable at once.
func mapExecutable(machineCode []byte) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, len(machineCode), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	copy(memory, machineCode)
	flush(memory)
	if err := unix.Mprotect(memory, unix.PROT_READ|unix.PROT_EXEC); err != nil {
		unmap(memory)
		return nil, err
	}
	return memory, nil
}

func unmap(memory []byte) { _ = unix.Munmap(memory) } // It fails only on memory that was not mapped.

//go:noescape
func call(code, frame unsafe.Pointer)
