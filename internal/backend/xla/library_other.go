//go:build !((linux || darwin) && (amd64 || arm64)) || nopjrt

package xla

import (
	"unsafe"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

func openLibrary(string) (*apiHeader, error) {
	return nil, diag.Errorf("this build of lathe cannot load PJRT plugins").
		Fix("build it for 64-bit Linux or macOS, without the tag nopjrt")
}

func invoke(uintptr, unsafe.Pointer) handle { return 0 }
