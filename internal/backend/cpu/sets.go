package cpu

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"

	syscpu "golang.org/x/sys/cpu"

	"github.com/tensorlathe/lathe/internal/backend/cpu/amd64"
	"github.com/tensorlathe/lathe/internal/backend/cpu/arm64"
	"github.com/tensorlathe/lathe/internal/backend/cpu/native"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/backend/engine"
	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/memory"
	"github.com/tensorlathe/lathe/tensor"
)

// instructionSet is a machine that lathe can generate code for.
type instructionSet struct {
	name string
	vec.Machine
	encode func(*vec.Program, vec.Machine) []byte
	// byteData is the type of the data in products of bytes, or 0 if those are not used.
	byteData tensor.DType
	// kernels are shared by all models, since they hold neither weights nor addresses.
	kernels engine.Cache[kernel]
}

// offered returns the sets that the processor says it has, the best first.
func offered() (sets []*instructionSet) {
	add := func(has bool, name string, m vec.Machine, encode func(*vec.Program, vec.Machine) []byte, byteData tensor.DType) {
		if has {
			m.ByteDots, m.PairDots = byteData != 0, byteData == tensor.Uint8
			sets = append(sets, &instructionSet{name: name, Machine: m, encode: encode, byteData: byteData})
		}
	}
	x86, neon := &syscpu.X86, runtime.GOARCH == "arm64"
	avx2 := runtime.GOARCH == "amd64" && x86.HasAVX2 && x86.HasFMA
	avx512 := avx2 && x86.HasAVX512F && x86.HasAVX512BW && x86.HasAVX512DQ && x86.HasAVX512VL
	add(avx512 && x86.HasAVX512VNNI, "avx512-vnni", amd64.AVX512, amd64.Encode, tensor.Uint8)
	add(avx512, "avx512", amd64.AVX512, amd64.Encode, 0)
	add(avx2 && x86.HasAVXVNNI, "avx2-vnni", amd64.AVX2, amd64.Encode, tensor.Uint8)
	add(avx2, "avx2", amd64.AVX2, amd64.Encode, 0)
	add(neon && syscpu.ARM64.HasASIMDDP, "neon-dot", arm64.NEON, arm64.Encode, tensor.Int8)
	add(neon, "neon", arm64.NEON, arm64.Encode, 0)
	return sets
}

// host is the instruction set in use, or nil if generated code cannot run here. The environment
// variable LATHE_ISA can name a lesser one than the best.
var host = sync.OnceValue(func() *instructionSet {
	sets, wanted := offered(), os.Getenv("LATHE_ISA")
	if wanted == "portable" {
		return nil
	}
	for _, set := range sets[max(0, slices.IndexFunc(sets, func(s *instructionSet) bool { return s.name == wanted })):] {
		if set.works() {
			return set
		}
	}
	return nil
})

// InstructionSet names the code that the device runs on this machine, such as "avx2" or "portable".
func InstructionSet() string {
	if set := host(); set != nil {
		return set.name
	}
	return "portable"
}

// works reports whether the system lets generated code run, and the set's products give known sums.
func (set *instructionSet) works() (ok bool) {
	const x, y = 0x80_7f_ff_03, 0x7f_80_05_fe
	want := []int32{1 + -0x7f81*0x7f80 + -0xfd*0x05fe, 1 + 128*127 + 127*-128 + 255*5 + 3*-2, 6}
	if set.byteData == tensor.Int8 {
		want[1] = 1 + -128*127 + 127*-128 + -1*5 + 3*-2
	}
	write := func(b *vec.Builder) {
		pairs, bytes, out := b.Variable(1), b.Variable(1), b.Arg(0)
		b.AccumulatePairs(pairs, b.Bits(x), b.Bits(y))
		b.AccumulateBytes(bytes, b.Bits(x), b.Bits(y))
		for i, v := range []vec.V{pairs, bytes, b.Unary(vec.OpRoundToInt, b.MulAdd(b.Float(1.5), b.Float(3), b.Float(2)))} {
			b.Store(out, 4*i, vec.Access{Lanes: 1, Size: 4, Stride: 4}, v)
		}
	}
	return diag.Try(diag.Location{}, func() {
		k, got := set.build(write), memory.Allocate(4*len(want))
		frame := make([]uint64, k.frameWords)
		frame[vec.ArgsOffset/8] = addressOf(got)
		k.Call(frame)
		ok = slices.Equal(dense.View[int32](got), want)
	}) == nil && ok
}

type kernel struct {
	*native.Code
	frameWords int
}

// builders keeps the memory of one kernel's instructions for the next.
var builders = sync.Pool{New: func() any { return new(vec.Builder) }}

// build returns the kernel that write makes.
func (set *instructionSet) build(write func(*vec.Builder)) *kernel {
	b := builders.Get().(*vec.Builder)
	defer builders.Put(b)
	b.Reset(set.Machine)
	write(b)
	p := b.Program()
	return set.kernels.Get(dense.Fingerprint(dense.Bytes(p.Instrs))+strconv.FormatBool(p.FlushesDenormals), func() *kernel {
		allocated := vec.Allocate(p, set.Machine)
		return &kernel{diag.Must(native.Load(set.encode(allocated, set.Machine))), allocated.FrameSize / 8}
	})
}
