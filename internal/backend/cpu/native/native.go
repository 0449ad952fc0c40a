// Package native loads generated machine code and calls it.
package native

import (
	"runtime"
	"unsafe"
)

// Code is a loaded kernel. Its memory is returned to the system when nothing refers to it, which
// cannot happen during a call.
type Code struct{ memory []byte }

// Load makes machine code executable. It fails on systems that forbid that.
func Load(machineCode []byte) (*Code, error) {
	memory, err := mapExecutable(machineCode)
	if err != nil {
		return nil, err
	}
	code := &Code{memory}
	runtime.AddCleanup(code, unmap, memory)
	return code, nil
}

// Call runs the code on a frame. The garbage collector cannot interrupt it, so it must be brief. The
// frame holds addresses as plain numbers: the caller keeps what they point to alive, and on the heap,
// where Go does not move it.
func (c *Code) Call(frame []uint64) {
	call(unsafe.Pointer(unsafe.SliceData(c.memory)), unsafe.Pointer(unsafe.SliceData(frame)))
	runtime.KeepAlive(c)
}
