package cpu

import (
	"io/fs"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu/native"
	"github.com/tensorlathe/lathe/tensor"
)

// EachSet gives a device for each instruction set that this machine runs. They plan for a tiny cache, so
// that small graphs run in strips. If no set multiplies bytes, one more pretends to. One with VBMI is also tried without.
func EachSet(use func(name string, device backend.Device)) {
	const tinyCache = 16 << 10
	sets := offered()
	if len(sets) > 0 && sets[0].byteData == 0 {
		emulated := &instructionSet{name: "emulated bytes", byteData: tensor.Uint8}
		emulated.Machine, emulated.encode = sets[0].Machine, sets[0].encode
		sets = append(sets, emulated)
	}
	if len(sets) > 0 && sets[0].PicksBytes {
		older := &instructionSet{name: "avx512-vnni without VBMI", Machine: sets[0].Machine, encode: sets[0].encode, byteData: tensor.Uint8}
		older.PicksBytes = false
		sets = append(sets, older)
	}
	for i, set := range sets {
		if best, _ := host(); best != nil {
			target := set.target(tinyCache)
			target.Lanes = 16 // With fewer, arithmetic hides the waiting that strips would save.
			use(set.name, set.device(1+i%2, target))
		}
	}
}

// FailsItsCheck names the sets that the processor offers but lathe would pass over.
func FailsItsCheck() (names []string) {
	for _, set := range offered() {
		if !set.works() {
			names = append(names, set.name)
		}
	}
	return names
}

// DenyExecutableMemory has new kernels fail to load until the test ends.
func DenyExecutableMemory(t *testing.T) {
	protect := native.Protect
	native.Protect = func([]byte) error { return fs.ErrPermission }
	t.Cleanup(func() { native.Protect = protect })
}
