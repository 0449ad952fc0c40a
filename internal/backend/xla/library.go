//go:build (linux || darwin) && (amd64 || arm64) && !nopjrt

package xla

import (
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// openLibrary returns a plugin's table. The library is never closed: XLA's threads and statics outlive its clients.
func openLibrary(path string) (*apiHeader, error) {
	library, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, diag.Errorf("cannot load the PJRT plugin: %w", err).
			Fix("name a shared library built for this system, with what it depends on installed")
	}
	entry, err := purego.Dlsym(library, "GetPjrtApi")
	if err != nil {
		return nil, diag.Errorf("%s is a library, but not a PJRT plugin: it has no GetPjrtApi", path).
			Fix("name a plugin, such as xla_cuda_plugin.so or libtpu.so")
	}
	var table func() *apiHeader
	purego.RegisterFunc(&table, entry)
	return table(), nil
}

func invoke(address uintptr, args unsafe.Pointer) handle {
	result, _, _ := purego.SyscallN(address, uintptr(args))
	return handle(result)
}
