// Package amd64 encodes vec programs as x86-64 machine code, for AVX2 with FMA.
//
// A kernel is called with its frame in RDI. It never touches RSP or RBP, so Go's signal handlers and
// profiler can still walk the stack; every other register may be overwritten.
package amd64

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
)

const (
	frame = rdi
	lanes = 8
)

var scalarRegisters = [...]int{rax, rcx, rdx, rbx, rsi, 8, 9, 10, 11, 12, 13, 14, 15}

// AVX2 is the machine that EncodeAVX2 writes for.
var AVX2 = vec.Machine{Lanes: lanes, Vectors: 16, Scalars: len(scalarRegisters)}

func scalar(reg vec.Reg) int { return scalarRegisters[reg-1] }
func vector(reg vec.Reg) int { return int(reg - 1) }

var (
	vmovupsLoad  = opcode{0, 1, 0x10}
	vmovupsStore = opcode{0, 1, 0x11}
	vmovaps      = opcode{0, 1, 0x28}
	vmovd        = opcode{1, 1, 0x6e}
	vmovmskps    = opcode{0, 1, 0x50}
	vbroadcastss = opcode{1, 2, 0x18}
	vpermilps    = opcode{1, 3, 0x04}
	vperm2f128   = opcode{1, 3, 0x06}
	vroundps     = opcode{1, 3, 0x08}
	vblendvps    = opcode{1, 3, 0x4a}
	vcmpps       = opcode{0, 1, 0xc2}
	vandnps      = opcode{0, 1, 0x55}
	vxorps       = opcode{0, 1, 0x57}
	shiftByImm   = opcode{1, 1, 0x72}
)

var unaryOpcodes = map[vec.Op]opcode{vec.OpSqrt: {0, 1, 0x51}, vec.OpToFloat: {0, 1, 0x5b}, vec.OpToInt: {2, 1, 0x5b}}

var binaryOpcodes = map[vec.Op]opcode{
	vec.OpAdd: {0, 1, 0x58}, vec.OpSub: {0, 1, 0x5c}, vec.OpMul: {0, 1, 0x59}, vec.OpDiv: {0, 1, 0x5e},
	vec.OpGreaterOr: {0, 1, 0x5f}, vec.OpLessOr: {0, 1, 0x5d},
	vec.OpAnd: {0, 1, 0x54}, vec.OpOr: {0, 1, 0x56}, vec.OpXor: vxorps,
	vec.OpIntAdd: {1, 1, 0xfe}, vec.OpIntSub: {1, 1, 0xfa}, vec.OpIntMul: {1, 2, 0x40},
	vec.OpIntMax: {1, 2, 0x3d}, vec.OpIntMin: {1, 2, 0x39}, vec.OpIntEqual: {1, 1, 0x76}, vec.OpIntGreater: {1, 1, 0x66},
}

var predicates = [...]byte{vec.Equal: 0x00, vec.Less: 0x11, vec.LessEqual: 0x12, vec.Unordered: 0x03, vec.NotEqual: 0x04}

var roundings = [...]byte{vec.ToEven: 8, vec.Down: 9, vec.Up: 10, vec.ToZero: 11}

var epilogue = []byte{0xc5, 0xf8, 0x77, 0xc3} // VZEROUPPER, RET

type encoder struct {
	assembler
	constants map[int64]operand
	loops     []loop
}

type loop struct{ top, skip int }

// EncodeAVX2 returns the machine code of a program whose registers were allocated for AVX2.
func EncodeAVX2(p *vec.Program) []byte {
	e := encoder{constants: map[int64]operand{}}
	for i := range p.Instrs {
		instr := &p.Instrs[i]
		diag.Require(instr.Op == vec.OpConst || instr.Imm == int64(int32(instr.Imm)), "internal error: a kernel's offset needs more than 32 bits")
		if instr.Op < vec.OpConst {
			e.scalarOp(instr)
		} else {
			e.vectorOp(instr)
		}
	}
	e.code = append(e.code, epilogue...)
	return e.finish()
}

func (e *encoder) scalarOp(in *vec.Instr) {
	const load, store, lea, loadInt32, add, test, set, incDec = 0x8b, 0x89, 0x8d, 0x63, 0x03, 0x85, 0xc7, 0xff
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
	case vec.OpIndexed:
		e.wide(loadInt32, scalar(in.Temp), memory(scalar(in.B), imm))
		move(scalar(in.Dst), scalar(in.A))
		e.wide(add, scalar(in.Dst), register(scalar(in.Temp)))
	case vec.OpPrefetch:
		e.code = append(e.code, 0x40|byte(scalar(in.A)>>3), 0x0f, 0x18)
		e.modRM(2, memory(scalar(in.A), imm), nil) // PREFETCHT1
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

func (e *encoder) vectorOp(in *vec.Instr) {
	dst, a, b := vector(in.Dst), vector(in.A), vector(in.B)
	switch in.Op {
	case vec.OpConst:
		e.broadcastConstant(dst, in.Imm)
	case vec.OpLaneIndex:
		e.vex(vmovupsLoad, ymm, dst, 0, e.constant(dense.Iota(lanes)...))
	case vec.OpSplat:
		e.vex(vmovd, xmm, dst, 0, register(scalar(in.A)))
		e.vex(vbroadcastss, ymm, dst, 0, register(dst))
	case vec.OpLoad:
		e.load(in)
	case vec.OpStore:
		e.store(in)
	case vec.OpFill:
		e.vex(vmovupsLoad, ymm, dst, 0, memory(frame, int(in.Imm)))
	case vec.OpSpill:
		e.vex(vmovupsStore, ymm, a, 0, memory(frame, int(in.Imm)))
	case vec.OpFlag:
		const andImmediate, orInto = 0x81, 0x09
		e.vex(vmovmskps, ymm, scalar(in.Temp), 0, register(a))
		e.wide(andImmediate, 4, register(scalar(in.Temp)), word(1<<in.Access.Lanes-1)...)
		e.wide(orInto, scalar(in.Temp), memory(frame, vec.FlagOffset))
	case vec.OpMove:
		e.move(dst, a)
	case vec.OpSwap:
		e.swap(dst, a, in.Imm)
	case vec.OpMulAdd:
		e.multiplyAdd(0xa8, in)
	case vec.OpMulSub:
		e.multiplyAdd(0xac, in)
	case vec.OpRound:
		e.vex(vroundps, ymm, dst, 0, register(a), roundings[in.Imm])
	case vec.OpCompare:
		e.vex(vcmpps, ymm, dst, a, register(b), predicates[in.Imm])
	case vec.OpAndNot:
		e.vex(vandnps, ymm, dst, b, register(a))
	case vec.OpSelect:
		e.vex(vblendvps, ymm, dst, vector(in.C), register(b), byte(a)<<4)
	case vec.OpShiftLeft:
		e.vex(shiftByImm, ymm, 6, dst, register(a), byte(in.Imm))
	case vec.OpShiftRight:
		e.vex(shiftByImm, ymm, 4, dst, register(a), byte(in.Imm))
	case vec.OpSqrt, vec.OpToFloat, vec.OpToInt:
		e.vex(unaryOpcodes[in.Op], ymm, dst, 0, register(a))
	default:
		op, ok := binaryOpcodes[in.Op]
		diag.Require(ok, "internal error: no AVX2 encoding for operation %d", in.Op)
		e.vex(op, ymm, dst, a, register(b))
	}
}

func (e *encoder) move(dst, src int) {
	if dst != src {
		e.vex(vmovaps, ymm, dst, 0, register(src))
	}
}

func (e *encoder) broadcastConstant(dst int, bits int64) {
	if bits == 0 {
		e.vex(vxorps, xmm, dst, dst, register(dst))
		return
	}
	if _, ok := e.constants[bits]; !ok {
		e.constants[bits] = e.constant(int(bits))
	}
	e.vex(vbroadcastss, ymm, dst, 0, e.constants[bits])
}

func (e *encoder) swap(dst, src int, distance int64) {
	switch distance {
	case 1:
		e.vex(vpermilps, ymm, dst, 0, register(src), 0b10_11_00_01)
	case 2:
		e.vex(vpermilps, ymm, dst, 0, register(src), 0b01_00_11_10)
	default:
		e.vex(vperm2f128, ymm, dst, src, register(src), 1)
	}
}

// multiplyAdd picks the form that overwrites the operand which is already in the result's register.
func (e *encoder) multiplyAdd(form213 byte, in *vec.Instr) {
	dst, a, b, c := vector(in.Dst), vector(in.A), vector(in.B), vector(in.C)
	if dst == b {
		a, b = b, a
	}
	if dst == a && dst != c {
		e.vex(opcode{1, 2, form213}, ymm, dst, b, register(c))
		return
	}
	e.move(dst, c)
	e.vex(opcode{1, 2, form213 + 0x10}, ymm, dst, a, register(b))
}
