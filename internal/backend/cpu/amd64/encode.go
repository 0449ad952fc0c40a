// Package amd64 encodes vec programs as x86-64 machine code, for AVX2 with FMA and F16C, and for AVX-512.
//
// A kernel is called with its frame in RDI. It never touches RSP or RBP, so Go's signal handlers and
// profiler can still walk the stack; every other register may be overwritten.
package amd64

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
)

const frame = rdi

var scalarRegisters = [...]int{rax, rcx, rdx, rbx, rsi, 8, 9, 10, 11, 12, 13, 14, 15}

// The machines that Encode writes for. AVX512 needs the F, BW, DQ and VL parts. Either may be given dot
// products, if the processor has VNNI at that width.
var (
	AVX2   = vec.Machine{Lanes: 8, Vectors: 16, Scalars: len(scalarRegisters), LooksUp: true}
	AVX512 = vec.Machine{Lanes: 16, Vectors: 32, Scalars: len(scalarRegisters), LooksUp: true, Masked: true}
)

func scalar(reg vec.Reg) int { return scalarRegisters[reg-1] }
func vector(reg vec.Reg) int { return int(reg - 1) }

var prefetchHints = [...]int{vec.OpPrefetchNear: 1, vec.OpPrefetch: 2} // T0 and T1.

var epilogue = []byte{0xc5, 0xf8, 0x77, 0xc3} // VZEROUPPER, RET

type encoder struct {
	assembler
	vec.Machine
	full      byte    // The length of a whole vector.
	masks     []int32 // The counts of lanes that the mask registers from firstKeptMask on select.
	constants map[int64]operand
	tables    map[string]operand
	loops     []loop
}

type loop struct{ top, skip int }

// Encode returns the machine code of a program whose registers were allocated for a machine.
func Encode(p *vec.Program, m vec.Machine) []byte {
	e := encoder{Machine: m, full: ymm, constants: map[int64]operand{}, tables: map[string]operand{}}
	const typicalLength = 7
	e.code = make([]byte, 0, typicalLength*len(p.Instrs)+256)
	if m.Masked {
		e.full = zmm
		e.keepMasks(p)
	}
	e.setFloatMode(p, flushingMode)
	for i := 0; i < len(p.Instrs); i++ {
		switch instr := &p.Instrs[i]; {
		case instr.Op < vec.OpConst:
			e.scalarOp(instr)
		case i < len(p.Fleeting) && p.Fleeting[i] && e.fold(instr, &p.Instrs[i+1]):
			i++
		default:
			e.vectorOp(instr)
		}
	}
	e.setFloatMode(p, standardMode)
	e.code = append(e.code, epilogue...)
	return e.finish()
}

// Values of MXCSR: the one that Go requires, and that with denormal operands and results taken for zero.
const standardMode, flushingMode = 0x1f80, 0x1f80 | 0x8040

func (e *encoder) setFloatMode(p *vec.Program, mode int64) {
	if p.FlushesDenormals {
		e.vex(opcode{0, 1, 0xae}, xmm, 2, 0, e.pooled(mode)) // VLDMXCSR
	}
}

// Instructions on general registers.
const (
	load, store, lea, loadInt32, set = 0x8b, 0x89, 0x8d, 0x63, 0xc7
	add, compare, test, incDec       = 0x03, 0x3b, 0x85, 0xff
)

func (e *encoder) scalarOp(in *vec.Instr) {
	move := func(dst, src int) {
		if dst != src {
			e.wide(load, dst, register(src))
		}
	}
	switch imm := int(in.Imm); in.Op {
	case vec.OpArg:
		e.wide(load, scalar(in.Dst), memory(frame, vec.ArgsOffset+8*imm))
	case vec.OpFillScalar:
		e.wide(load, scalar(in.Dst), memory(frame, imm))
	case vec.OpSpillScalar:
		e.wide(store, scalar(in.A), memory(frame, imm))
	case vec.OpSet:
		e.wide(set, 0, register(scalar(in.Dst)), word(imm)...)
	case vec.OpOffset:
		if imm == 0 {
			move(scalar(in.Dst), scalar(in.A))
		} else {
			e.wide(lea, scalar(in.Dst), memory(scalar(in.A), imm))
		}
	case vec.OpSum, vec.OpProduct, vec.OpGreatest, vec.OpLeastUnsigned:
		dst, first, second := scalar(in.Dst), scalar(in.A), scalar(in.B)
		if dst == second {
			first, second = second, first
		}
		move(dst, first)
		e.combineScalars(in.Op, dst, second)
	case vec.OpAtMostUnsigned:
		const subtractWithBorrow = 0x1b
		e.wide(compare, scalar(in.B), register(scalar(in.A)))
		e.wide(subtractWithBorrow, scalar(in.Dst), register(scalar(in.Dst)))
		e.wide(incDec, 0, register(scalar(in.Dst)))
	case vec.OpLoadScalar:
		e.loadScalar(scalar(in.Dst), memory(scalar(in.A), 0), in.Access)
	case vec.OpIndexed:
		e.wide(loadInt32, scalar(in.Temp), memory(scalar(in.B), imm))
		move(scalar(in.Dst), scalar(in.A))
		e.wide(add, scalar(in.Dst), register(scalar(in.Temp)))
	case vec.OpPrefetch, vec.OpPrefetchNear:
		e.code = append(e.code, 0x40|byte(scalar(in.A)>>3), 0x0f, 0x18)
		e.modRM(prefetchHints[in.Op], memory(scalar(in.A), imm), 1, nil)
	case vec.OpLoop:
		var skip int
		if in.A != 0 {
			e.wide(test, scalar(in.A), register(scalar(in.A)))
			skip = e.jump(ifZero)
		}
		e.loops = append(e.loops, loop{top: len(e.code), skip: skip})
	case vec.OpCountDown:
		// Only a spill, which keeps the flags, can come between this and the jump.
		move(scalar(in.Dst), scalar(in.A))
		e.wide(incDec, 1, register(scalar(in.Dst)))
	case vec.OpRepeat:
		ended := e.loops[len(e.loops)-1]
		e.loops = e.loops[:len(e.loops)-1]
		e.aim(e.jump(ifNotZero), ended.top)
		if ended.skip != 0 {
			e.aim(ended.skip, len(e.code))
		}
	}
}

func (e *encoder) combineScalars(op vec.Op, dst, src int) {
	const multiply, moveIfLess, moveIfAbove = 0xaf, 0x4c, 0x47
	switch op {
	case vec.OpSum:
		e.wide(add, dst, register(src))
	case vec.OpProduct:
		e.escaped(multiply, dst, register(src))
	case vec.OpGreatest:
		e.wide(compare, dst, register(src))
		e.escaped(moveIfLess, dst, register(src))
	case vec.OpLeastUnsigned:
		e.wide(compare, dst, register(src))
		e.escaped(moveIfAbove, dst, register(src))
	}
}

func (e *encoder) loadScalar(dst int, at operand, a vec.Access) {
	const zeroExtendByte, signExtendByte, rexW = 0xb6, 0xbe, 8
	switch signed := a.Format == vec.Signed; {
	case a.Size == 8:
		e.wide(load, dst, at)
	case a.Size == 4 && signed:
		e.wide(loadInt32, dst, at)
	case a.Size == 4:
		prefix := len(e.code)
		e.wide(load, dst, at)
		e.code[prefix] &^= rexW
	case signed:
		e.escaped(signExtendByte+byte(a.Size-1), dst, at)
	default:
		e.escaped(zeroExtendByte+byte(a.Size-1), dst, at)
	}
}
