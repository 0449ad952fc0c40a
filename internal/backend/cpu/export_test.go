package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/tensor"
)

// EachSet gives a device for each instruction set that this machine runs. They plan for a tiny cache, so
// that small graphs run in strips. If no set multiplies bytes, one more pretends to.
func EachSet(use func(name string, device backend.Device)) {
	const tinyCache = 16 << 10
	sets := offered()
	if len(sets) > 0 && sets[0].byteData == 0 {
		sets = append(sets, &instructionSet{name: "emulated bytes", Machine: sets[0].Machine, encode: sets[0].encode, byteData: tensor.Uint8})
	}
	for i, set := range sets {
		if host() != nil {
			use(set.name, set.device(1+i%2, tinyCache))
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
