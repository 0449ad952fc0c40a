package cpu

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/cpuid/v2"
	syscpu "golang.org/x/sys/cpu"

	"github.com/tensorlathe/lathe/internal/backend/cpu/amd64"
	"github.com/tensorlathe/lathe/internal/backend/cpu/arm64"
	"github.com/tensorlathe/lathe/internal/backend/cpu/native"
	"github.com/tensorlathe/lathe/internal/backend/cpu/runner"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/memory"
	"github.com/tensorlathe/lathe/tensor"
)

// instructionSet is a machine that lathe can generate code for.
type instructionSet struct {
	name string
	vec.Machine
	encode encoder
	// byteData is the type of the data in products of bytes, or 0 if those are not used.
	byteData tensor.DType
	// kernels are shared by all models, since they hold neither weights nor addresses.
	kernels runner.Cache[kernel]
	// byForm finds a kernel without writing it again.
	byForm runner.Cache[kernel]
}

type encoder func(*vec.Program, vec.Machine) []byte

// setNames lists each architecture's instruction sets, the best first.
var setNames = map[string][]string{
	"amd64": {"avx512-vnni", "avx512", "avx2-vnni", "avx2"},
	"arm64": {"neon-dot", "neon"},
}

const noGeneratedCode = "portable"

// offered returns the sets that the processor reports, the best first.
func offered() (sets []*instructionSet) {
	add := func(has bool, name string, m vec.Machine, encode encoder, byteData tensor.DType) {
		if has {
			m.ByteDots, m.PairDots = byteData != 0, byteData == tensor.Uint8
			sets = append(sets, &instructionSet{name: name, Machine: m, encode: encode, byteData: byteData})
		}
	}
	x86, neon := &syscpu.X86, runtime.GOARCH == "arm64"
	avx2 := runtime.GOARCH == "amd64" && x86.HasAVX2 && x86.HasFMA && cpuid.CPU.Has(cpuid.F16C)
	avx512 := avx2 && x86.HasAVX512F && x86.HasAVX512BW && x86.HasAVX512DQ && x86.HasAVX512VL
	latest := amd64.AVX512
	latest.PicksBytes = x86.HasAVX512VBMI
	add(avx512 && x86.HasAVX512VNNI, "avx512-vnni", latest, amd64.Encode, tensor.Uint8)
	add(avx512, "avx512", amd64.AVX512, amd64.Encode, 0)
	add(avx2 && x86.HasAVXVNNI, "avx2-vnni", amd64.AVX2, amd64.Encode, tensor.Uint8)
	add(avx2, "avx2", amd64.AVX2, amd64.Encode, 0)
	add(neon && syscpu.ARM64.HasASIMDDP, "neon-dot", arm64.NEON, arm64.Encode, tensor.Int8)
	add(neon, "neon", arm64.NEON, arm64.Encode, 0)
	return sets
}

// host is the instruction set in use, or nil if generated code cannot run here.
var host = sync.OnceValues(func() (*instructionSet, error) { return bestUpTo(os.Getenv("LATHE_ISA")) })

// bestUpTo returns the best set that works and is no better than the named one, if one is named.
func bestUpTo(ceiling string) (*instructionSet, error) {
	allowed := append(slices.Clip(setNames[runtime.GOARCH]), noGeneratedCode)
	if ceiling != "" {
		first := slices.Index(allowed, ceiling)
		if first < 0 {
			return nil, diag.Errorf("LATHE_ISA is %q, which is no instruction set of %s", ceiling, runtime.GOARCH).
				Fix("unset it, or choose one of %s", strings.Join(allowed, ", "))
		}
		allowed = allowed[first:]
	}
	for _, set := range offered() {
		if slices.Contains(allowed, set.name) && set.works() {
			return set, nil
		}
	}
	return nil, nil
}

// InstructionSet names the code that the device runs on this machine, such as "avx2" or "portable".
func InstructionSet() (string, error) {
	set, err := host()
	if set == nil {
		return noGeneratedCode, err
	}
	return set.name, nil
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
		rounded := b.Unary(vec.OpRoundToInt, b.MulAdd(b.Float(1.5), b.Float(3), b.Float(2)))
		for i, v := range []vec.V{pairs, bytes, rounded} {
			b.Store(out, 4*i, vec.Access{Lanes: 1, Size: 4, Stride: 4}, v)
		}
	}
	err := diag.Try(diag.Location{}, func() {
		k := set.buildNow(write)
		if k == nil {
			return
		}
		got, frame := memory.Allocate(4*len(want)), make([]uint64, k.frameWords)
		frame[vec.ArgsOffset/8] = addressOf(got)
		k.Call(frame)
		ok = slices.Equal(dense.View[int32](got), want)
	})
	return err == nil && ok
}

type kernel struct {
	*native.Code
	frameWords int
}

// builders keeps the memory of one kernel's instructions for the next.
var builders = sync.Pool{New: func() any { return new(vec.Builder) }}

// buildNow returns a kernel that is ready to call, or nil.
func (set *instructionSet) buildNow(write func(*vec.Builder)) *kernel {
	if k := set.build(write); k != nil && native.Seal() == nil {
		return k
	}
	return nil
}

// build returns the kernel that write makes, which has yet to be sealed. It is nil if the system denies executable
// memory, as one may start to do at any time.
func (set *instructionSet) build(write func(*vec.Builder)) *kernel {
	b := builders.Get().(*vec.Builder)
	defer builders.Put(b)
	b.Reset(set.Machine)
	write(b)
	p := b.Program()
	key := dense.Fingerprint(dense.Bytes(p.Instrs)) + strconv.FormatBool(p.FlushesDenormals)
	return set.kernels.Get(key, func() *kernel {
		allocated := vec.Allocate(p, set.Machine)
		if code, err := native.Load(set.encode(allocated, set.Machine)); err == nil {
			return &kernel{Code: code, frameWords: allocated.FrameSize / 8}
		}
		return nil
	})
}
