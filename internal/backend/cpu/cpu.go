// Package cpu runs plans on machine code that it generates for each nest's own sizes and expression.
//
// A nest is scheduled (schedule.go) as rectangles of rows and columns, cut into tiles that fit the
// vector registers. One generator (generate.go) writes the code for any schedule; matrix products and
// sliding windows differ only in the tile that they choose and in having their weights packed. Nests on
// types other than float32, int32 and bool, and all nests on other machines, run as in package portable.
package cpu

import (
	"crypto/sha256"
	"sync"

	syscpu "golang.org/x/sys/cpu"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu/amd64"
	"github.com/tensorlathe/lathe/internal/backend/cpu/native"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/backend/engine"
	"github.com/tensorlathe/lathe/internal/backend/plan"
	"github.com/tensorlathe/lathe/internal/backend/portable"
	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
)

// instructionSet is a machine that lathe can generate code for.
type instructionSet struct {
	name string
	vec.Machine
	encode func(*vec.Program) []byte
	// kernels are shared by all models, since they hold neither weights nor addresses.
	kernels engine.Cache[kernel]
}

// host is the instruction set of this machine, or nil if generated code cannot run here.
var host = sync.OnceValue(func() *instructionSet {
	if !syscpu.X86.HasAVX2 || !syscpu.X86.HasFMA {
		return nil
	}
	set := &instructionSet{name: "avx2", Machine: amd64.AVX2, encode: amd64.EncodeAVX2}
	if _, err := native.Load(set.encode(&vec.Program{})); err != nil {
		return nil
	}
	return set
})

// InstructionSet names the code that the device runs on this machine: "avx2" or "portable".
func InstructionSet() string {
	if set := host(); set != nil {
		return set.name
	}
	return "portable"
}

// New returns the device. With 0 threads it uses as many as the process may.
func New(threads int) backend.Device {
	set := host()
	if set == nil {
		return portable.New(threads)
	}
	return engine.New(threads, plan.Target{Class: func(n *plan.Nest) int { return int(classOf(n)) }}, set.compile)
}

func (set *instructionSet) compile(n *plan.Nest, l *engine.Linker) engine.Step {
	class := classOf(n)
	if class == interpreted {
		return portable.Compile(n, l)
	}
	s := newSchedule(n, set.Machine, l)
	step := newStep(s, set.load(generate(s)), l)
	if class == mostlyGenerated {
		step.retry = portable.Compile(n, l)
	}
	return step
}

type kernel struct {
	*native.Code
	frameWords int
}

func (set *instructionSet) load(p *vec.Program) *kernel {
	key := sha256.Sum256(dense.Bytes(p.Instrs))
	return set.kernels.Get(string(key[:]), func() *kernel {
		allocated := vec.Allocate(p, set.Machine)
		return &kernel{diag.Must(native.Load(set.encode(allocated))), allocated.FrameSize / 8}
	})
}
