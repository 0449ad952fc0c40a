package amd64

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
)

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
	vorps        = opcode{0, 1, 0x56}
	vxorps       = opcode{0, 1, 0x57}
	vminps       = opcode{0, 1, 0x5d}
	vmaxps       = opcode{0, 1, 0x5f}
	vpermps      = opcode{1, 2, 0x16}
	shiftPairs   = opcode{1, 1, 0x71}
	shiftByImm   = opcode{1, 1, 0x72}
)

var unaryOpcodes = [vec.OpCount]opcode{
	vec.OpSqrt: {0, 1, 0x51}, vec.OpToFloat: {0, 1, 0x5b}, vec.OpRoundToInt: {1, 1, 0x5b}, vec.OpToInt: {2, 1, 0x5b},
}

var binaryOpcodes = [vec.OpCount]opcode{
	vec.OpAdd: {0, 1, 0x58}, vec.OpSub: {0, 1, 0x5c}, vec.OpMul: {0, 1, 0x59}, vec.OpDiv: {0, 1, 0x5e},
	vec.OpGreaterOr: vmaxps, vec.OpLessOr: vminps, vec.OpMax: vmaxps, vec.OpMin: vminps,
	vec.OpAnd: {0, 1, 0x54}, vec.OpOr: vorps, vec.OpXor: vxorps,
	vec.OpIntAdd: {1, 1, 0xfe}, vec.OpIntSub: {1, 1, 0xfa}, vec.OpIntMul: {1, 2, 0x40},
	vec.OpIntMax: {1, 2, 0x3d}, vec.OpIntMin: {1, 2, 0x39},
	vec.OpIntEqual: {1, 1, 0x76}, vec.OpIntGreater: {1, 1, 0x66},
	vec.OpShiftLeftBy: {1, 2, 0x47}, vec.OpShiftRightBy: {1, 2, 0x46}, vec.OpShiftRightLogicalBy: {1, 2, 0x45},
	vec.OpLookUp: vpermps, vec.OpPickBytes: {1, 2, 0x75},
	vec.OpZipLowBytes: {1, 1, 0x60}, vec.OpZipLowPairs: {1, 1, 0x61}, vec.OpZipHighPairs: {1, 1, 0x69},
	vec.OpMulPairs: {1, 1, 0xf5}, vec.OpDotPairs: {1, 2, 0x52}, vec.OpDotBytes: {1, 2, 0x50},
}

var afterHalving = map[vec.Op]opcode{vec.OpToHalf: vpmovzxwd, vec.OpRoundToHalf: vcvtph2ps}

var predicates = [...]byte{vec.Equal: 0x00, vec.Less: 0x11, vec.LessEqual: 0x12, vec.NotEqual: 0x04}

// Predicates that ask only about NaN.
const unordered, ordered = 0x03, 0x07

var roundings = [...]byte{vec.ToEven: 8, vec.Down: 9, vec.Up: 10, vec.ToZero: 11}

// op emits an instruction that both machines have.
func (e *encoder) op(op opcode, length byte, reg, second int, rm operand, immediate ...byte) {
	if e.Masked {
		e.evex(op, length, 0, reg, second, rm, immediate...)
	} else {
		e.vex(op, length, reg, second, rm, immediate...)
	}
}

func (e *encoder) vectorOp(in *vec.Instr) {
	if e.Masked && e.maskedOp(in) {
		return
	}
	dst, a, b := vector(in.Dst), vector(in.A), vector(in.B)
	switch in.Op {
	case vec.OpConst:
		e.broadcastConstant(dst, in.Imm)
	case vec.OpLaneIndex:
		e.loadTable(dst, dense.Iota(e.Lanes))
	case vec.OpTable:
		e.loadTable(dst, dense.Map(dense.Iota(e.Lanes), vec.Table(in.Imm).Entry))
	case vec.OpSplat:
		e.op(vmovd, xmm, dst, 0, register(scalar(in.A)))
		e.op(vbroadcastss, e.full, dst, 0, register(dst))
	case vec.OpLoad:
		e.load(in)
	case vec.OpStore:
		e.store(in)
	case vec.OpFill:
		e.op(vmovupsLoad, e.full, dst, 0, memory(frame, int(in.Imm)))
	case vec.OpSpill:
		e.op(vmovupsStore, e.full, a, 0, memory(frame, int(in.Imm)))
	case vec.OpFlag:
		e.vex(vmovmskps, ymm, scalar(in.Temp), 0, register(a))
		e.raiseFlag(in)
	case vec.OpMove:
		e.move(dst, a)
	case vec.OpSwap:
		e.swap(dst, a, in.Imm)
	case vec.OpMulAdd:
		e.multiplyAdd(0xa8, in)
	case vec.OpMulSub:
		e.multiplyAdd(0xac, in)
	case vec.OpMax, vec.OpMin:
		e.vex(vcmpps, ymm, vector(in.Temp), a, register(a), unordered)
		e.vex(binaryOpcodes[in.Op], ymm, dst, a, register(b))
		e.vex(vorps, ymm, dst, dst, register(vector(in.Temp)))
	case vec.OpRound:
		e.op(vroundps, e.full, dst, 0, register(a), roundings[in.Imm])
	case vec.OpCompare:
		e.vex(vcmpps, ymm, dst, a, register(b), predicates[in.Imm])
	case vec.OpAndNot:
		e.op(vandnps, e.full, dst, b, register(a))
	case vec.OpSelect:
		e.vex(vblendvps, ymm, dst, vector(in.C), register(b), byte(a)<<4)
	case vec.OpShiftLeft:
		e.op(shiftByImm, e.full, 6, dst, register(a), byte(in.Imm))
	case vec.OpShiftRight:
		e.op(shiftByImm, e.full, 4, dst, register(a), byte(in.Imm))
	case vec.OpShiftRightLogical:
		e.op(shiftByImm, e.full, 2, dst, register(a), byte(in.Imm))
	case vec.OpShiftRightPairs:
		e.op(shiftPairs, e.full, 4, dst, register(a), byte(in.Imm))
	case vec.OpShuffle:
		source := func(lane int) int { return vec.Shuffle(in.Imm).Source(lane, e.Lanes) }
		e.loadTable(vector(in.Temp), dense.Map(dense.Iota(e.Lanes), source))
		e.op(vpermps, e.full, dst, vector(in.Temp), register(a))
	case vec.OpToHalf, vec.OpRoundToHalf:
		const toEven = 0
		e.op(vcvtps2ph, e.full, a, 0, register(dst), toEven)
		e.op(afterHalving[in.Op], e.full, dst, 0, register(dst))
	case vec.OpDotPairs, vec.OpDotBytes, vec.OpPickBytes:
		c := vector(in.C) // It is dead after this, since it is the variable that Dst replaces.
		e.op(binaryOpcodes[in.Op], e.full, c, a, register(b))
		e.move(dst, c)
	case vec.OpSqrt, vec.OpToFloat, vec.OpToInt, vec.OpRoundToInt:
		e.op(unaryOpcodes[in.Op], e.full, dst, 0, register(a))
	default:
		op := binaryOpcodes[in.Op]
		if op == (opcode{}) {
			diag.Throw(diag.Faultf("no x86 encoding for operation %d", in.Op))
		}
		e.op(op, e.full, dst, a, register(b))
	}
}

// raiseFlag expects a bit for each lane in the instruction's temporary register.
func (e *encoder) raiseFlag(in *vec.Instr) {
	const andImmediate, orInto = 0x81, 0x09
	e.wide(andImmediate, 4, register(scalar(in.Temp)), word(1<<in.Access.Lanes-1)...)
	e.wide(orInto, scalar(in.Temp), memory(frame, vec.FlagOffset))
}

func (e *encoder) move(dst, src int) {
	if dst != src {
		e.op(vmovaps, e.full, dst, 0, register(src))
	}
}

func (e *encoder) pooled(bits int64) operand {
	entry, ok := e.constants[bits]
	if !ok {
		entry = e.constant(int(bits))
		e.constants[bits] = entry
	}
	return entry
}

// loadTable loads a constant whose lanes differ.
func (e *encoder) loadTable(dst int, lanes []int) {
	key := string(dense.Bytes(lanes))
	if _, ok := e.tables[key]; !ok {
		e.tables[key] = e.constant(lanes...)
	}
	e.op(vmovupsLoad, e.full, dst, 0, e.tables[key])
}

func (e *encoder) broadcastConstant(dst int, bits int64) {
	if bits == 0 {
		e.op(vxorps, xmm, dst, dst, register(dst))
	} else {
		e.op(vbroadcastss, e.full, dst, 0, e.pooled(bits))
	}
}

// Orders of four things that swap neighbours, and pairs.
const neighbours, pairs = 0b10_11_00_01, 0b01_00_11_10

func (e *encoder) swap(dst, src int, distance int64) {
	switch {
	case distance == 1:
		e.op(vpermilps, e.full, dst, 0, register(src), neighbours)
	case distance == 2:
		e.op(vpermilps, e.full, dst, 0, register(src), pairs)
	case !e.Masked:
		e.vex(vperm2f128, ymm, dst, src, register(src), 1)
	case distance == 4:
		e.op(vshuff32x4, zmm, dst, src, register(src), neighbours)
	default:
		e.op(vshuff32x4, zmm, dst, src, register(src), pairs)
	}
}

// multiplyAdd picks the form that overwrites the operand which is already in the result's register.
func (e *encoder) multiplyAdd(form213 byte, in *vec.Instr) {
	dst, a, b, c := vector(in.Dst), vector(in.A), vector(in.B), vector(in.C)
	if dst == b {
		a, b = b, a
	}
	if dst == a && dst != c {
		e.op(opcode{1, 2, form213}, e.full, dst, b, register(c))
		return
	}
	e.move(dst, c)
	e.op(opcode{1, 2, form213 + 0x10}, e.full, dst, a, register(b))
}
