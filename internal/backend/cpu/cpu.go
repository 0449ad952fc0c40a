// Package cpu runs plans on machine code that it generates for each nest's own sizes and expression.
//
// A nest is scheduled (schedule.go) as rectangles of rows and columns, cut into tiles that fit the
// vector registers. One generator (generate.go) writes the code for any schedule; matrix products and
// sliding windows differ only in the tile that they choose and in having their weights packed. Nests on
// float64 and complex numbers, and all nests on other machines, run as in package portable.
package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu/native"
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/portable"
	"github.com/tensorlathe/lathe/internal/backend/cpu/runner"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// New returns the device. With 0 threads it uses as many as the process may.
func New(threads int) (backend.Device, error) {
	set, err := host()
	if err != nil {
		return nil, err
	}
	if set == nil {
		return portable.New(threads), nil
	}
	return set.device(threads, set.target(cacheSize())), nil
}

func (set *instructionSet) device(threads int, target plan.Target) *runner.Device {
	device := runner.New(threads, target, set.compile)
	device.CompileMove, device.Seal, device.Fallback = set.compileMove, native.Seal, portable.Compile
	return device
}

func (set *instructionSet) target(cacheSize int) plan.Target {
	return plan.Target{
		Name:  set.name,
		Class: func(n *plan.Nest) int { return int(classOf(n)) },
		Lanes: set.Lanes, Cache: cacheSize, Pairs: true, ByteData: set.byteData,
		ByteWindows: set.Masked, PairedColumns: set.Masked,
	}
}

func (set *instructionSet) compile(n *plan.Nest, l *runner.Linker) runner.Step {
	class := classOf(n)
	if class == interpreted {
		return portable.Compile(n, l)
	}
	s := newSchedule(n, set, l)
	if !s.reachesAllLanes() {
		return portable.Compile(n, l)
	}
	main := set.byForm.Get(s.kernelKey(n), func() *kernel {
		return set.build(func(b *vec.Builder) { generate(s, b) })
	})
	var decoder *kernel
	if s.decodesAhead() {
		decoder = set.build(func(b *vec.Builder) { generateDecoder(s, b) })
	}
	if main == nil || s.decodesAhead() && decoder == nil {
		return portable.Compile(n, l)
	}
	step := newStep(s, main, decoder, l)
	if class == mostlyGenerated {
		step.retry = portable.Compile(n, l)
	}
	return step
}

// kernelKey is the same for nests that can share their code. To the form it adds all that the schedule takes from
// the offsets and lengths that a form leaves out.
func (s *schedule) kernelKey(n *plan.Nest) string {
	numbers := []int{len(s.views), s.nearCache, s.group, len(s.rowLoops)}
	numbers = append(numbers, s.margins.perRow, s.margins.perTap, s.margins.left, s.margins.right, len(s.margins.lines))
	if s.borders != nil {
		numbers = append(numbers, s.borders.perPixel)
	}
	for _, view := range s.views {
		numbers = append(numbers, view.offset)
	}
	return string(dense.Bytes(numbers)) + n.Form()
}
