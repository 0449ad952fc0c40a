package arm64

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Instructions on four lanes, without their operands.
const (
	fmla, fmls, sdot       = 0x4e20cc00, 0x4ea0cc00, 0x4e809400
	fcmeq, fcmge, fcmgt    = 0x4e20e400, 0x6e20e400, 0x6ea0e400
	and, orr, not          = 0x4e201c00, 0x4ea01c00, 0x6e205800
	bsl, bit, bif          = 0x6e601c00, 0x6ea01c00, 0x6ee01c00
	shl, sshr, ushr        = 0x4f005400, 0x4f000400, 0x6f000400
	ushl, sshl, neg        = 0x6ea04400, 0x4ea04400, 0x6ea0b800
	umin, thirtyTwo, tbl   = 0x6ea06c00, 0x4f010400, 0x4e000000
	smull, smull2, addp    = 0x0e60c000, 0x4e60c000, 0x4ea0bc00
	rev64, extHalf         = 0x4ea00800, 0x6e004000
	dup, umov, zero        = 0x4e040c00, 0x0e043c00, 0x6f00e400
	ldrQ, strQ, ldrLiteral = 0x3dc00000, 0x3d800000, 0x9c000000
)

var unaryOpcodes = map[vec.Op]uint32{
	vec.OpSqrt: 0x6ea1f800, vec.OpToInt: 0x4ea1b800, vec.OpRoundToInt: 0x4e21a800, vec.OpToFloat: 0x4e21d800,
}

var binaryOpcodes = map[vec.Op]uint32{
	vec.OpAdd: 0x4e20d400, vec.OpSub: 0x4ea0d400, vec.OpMul: 0x6e20dc00, vec.OpDiv: 0x6e20fc00,
	vec.OpMax: 0x4e20f400, vec.OpMin: 0x4ea0f400,
	vec.OpAnd: and, vec.OpOr: orr, vec.OpXor: 0x6e201c00, vec.OpAndNot: 0x4e601c00,
	vec.OpIntAdd: 0x4ea08400, vec.OpIntSub: 0x6ea08400, vec.OpIntMul: 0x4ea09c00,
	vec.OpIntMax: 0x4ea06400, vec.OpIntMin: 0x4ea06c00,
	vec.OpIntEqual: 0x6ea08c00, vec.OpIntGreater: 0x4ea03400,
}

var roundings = [...]uint32{vec.ToEven: 0x4e218800, vec.Down: 0x4e219800, vec.Up: 0x4ea18800, vec.ToZero: 0x4ea19800}

func (e *encoder) vectorOp(in *vec.Instr) {
	dst, a, b, c := vector(in.Dst), vector(in.A), vector(in.B), vector(in.C)
	switch in.Op {
	case vec.OpConst:
		bits := uint32(in.Imm)
		e.constant(dst, [lanes]uint32{bits, bits, bits, bits})
	case vec.OpLaneIndex:
		e.constant(dst, [lanes]uint32{0, 1, 2, 3})
	case vec.OpSplat:
		e.emit(dup, dst, scalar(in.A), 0)
	case vec.OpLoad:
		e.load(in)
	case vec.OpStore:
		e.store(in)
	case vec.OpFill:
		e.access(ldrQ, 16, dst, frame, int(in.Imm))
	case vec.OpSpill:
		e.access(strQ, 16, a, frame, int(in.Imm))
	case vec.OpFlag:
		e.flag(a, uint32(in.Access.Lanes))
	case vec.OpMove:
		e.move(dst, a)
	case vec.OpSwap:
		if in.Imm == 1 {
			e.emit(rev64, dst, a, 0)
		} else {
			e.emit(extHalf, dst, a, a)
		}
	case vec.OpMulAdd:
		e.accumulate(fmla, dst, a, b, c)
	case vec.OpMulSub:
		e.accumulate(fmls, dst, a, b, c)
	case vec.OpDotBytes:
		e.accumulate(sdot, dst, a, b, c)
	case vec.OpMulPairs:
		e.emit(smull, scratchVector, a, b)
		e.emit(smull2, dst, a, b)
		e.emit(addp, dst, scratchVector, dst)
	case vec.OpGreaterOr:
		e.emit(fcmgt, scratchVector, a, b)
		e.choose(dst, scratchVector, a, b)
	case vec.OpLessOr:
		e.emit(fcmgt, scratchVector, b, a)
		e.choose(dst, scratchVector, a, b)
	case vec.OpSelect:
		e.choose(dst, a, b, c)
	case vec.OpRound:
		e.emit(roundings[in.Imm], dst, a, 0)
	case vec.OpCompare:
		e.compare(vec.Predicate(in.Imm), dst, a, b)
	case vec.OpShiftLeft:
		e.emit(shl, dst, a, 32+uint32(in.Imm))
	case vec.OpShiftRight:
		e.emit(sshr, dst, a, 64-uint32(in.Imm))
	case vec.OpShiftRightLogical:
		e.emit(ushr, dst, a, 64-uint32(in.Imm))
	case vec.OpShiftRightPairs:
		e.emit(sshr, dst, a, 32-uint32(in.Imm))
	case vec.OpShiftLeftBy, vec.OpShiftRightBy, vec.OpShiftRightLogicalBy:
		e.shiftBy(in.Op, dst, a, b)
	case vec.OpShuffle:
		e.shuffle(dst, a, vec.Shuffle(in.Imm))
	case vec.OpToHalf:
		e.emit(fcvtn, dst, a, 0)
		e.emit(widenHalves|withZeros, dst, dst, 0)
	case vec.OpRoundToHalf:
		e.emit(fcvtn, dst, a, 0)
		e.emit(fcvtl, dst, dst, 0)
	case vec.OpSqrt, vec.OpToFloat, vec.OpToInt, vec.OpRoundToInt:
		e.emit(unaryOpcodes[in.Op], dst, a, 0)
	default:
		op, ok := binaryOpcodes[in.Op]
		diag.Assert(ok, "no NEON encoding for operation %d", in.Op)
		e.emit(op, dst, a, b)
	}
}

// shiftBy bounds the counts first, since NEON reads only their low byte. It shifts right by negative ones.
func (e *encoder) shiftBy(op vec.Op, dst, src, counts uint32) {
	e.emit(thirtyTwo, scratchVector, 0, 0)
	e.emit(umin, scratchVector, scratchVector, counts)
	if op != vec.OpShiftLeftBy {
		e.emit(neg, scratchVector, scratchVector, 0)
	}
	if op == vec.OpShiftRightBy {
		e.emit(sshl, dst, src, scratchVector)
	} else {
		e.emit(ushl, dst, src, scratchVector)
	}
}

func (e *encoder) shuffle(dst, src uint32, order vec.Shuffle) {
	var bytes [lanes]uint32
	for lane := range bytes {
		bytes[lane] = 0x03020100 + 0x04040404*uint32(order.Source(lane, lanes))
	}
	e.constant(scratchVector, bytes)
	e.emit(tbl, dst, src, scratchVector)
}

func (e *encoder) move(dst, src uint32) {
	if dst != src {
		e.emit(orr, dst, src, src)
	}
}

func (e *encoder) constant(dst uint32, words [lanes]uint32) {
	if words == [lanes]uint32{} {
		e.emit(zero, dst, 0, 0)
		return
	}
	if !slices.Contains(e.pool, words) {
		e.pool = append(e.pool, words)
	}
	e.uses[len(e.code)] = slices.Index(e.pool, words)
	e.emit(ldrLiteral, dst, 0, 0)
}

// accumulate emits an instruction that adds to its destination, without losing a factor that is there.
func (e *encoder) accumulate(op, dst, a, b, c uint32) {
	sum := dst
	if dst != c && (dst == a || dst == b) {
		sum = scratchVector
	}
	e.move(sum, c)
	e.emit(op, sum, a, b)
	e.move(dst, sum)
}

func (e *encoder) choose(dst, mask, then, otherwise uint32) {
	switch dst {
	case otherwise:
		e.emit(bit, dst, then, mask)
	case then:
		e.emit(bif, dst, otherwise, mask)
	default:
		e.move(dst, mask)
		e.emit(bsl, dst, then, otherwise)
	}
}

func (e *encoder) compare(predicate vec.Predicate, dst, a, b uint32) {
	switch predicate {
	case vec.Equal:
		e.emit(fcmeq, dst, a, b)
	case vec.Less:
		e.emit(fcmgt, dst, b, a)
	case vec.LessEqual:
		e.emit(fcmge, dst, b, a)
	case vec.NotEqual:
		e.emit(fcmeq, dst, a, b)
		e.emit(not, dst, dst, 0)
	}
}

func (e *encoder) flag(mask, count uint32) {
	e.access(ldrW, 4, secondScratch, frame, vec.FlagOffset)
	for lane := range count {
		e.emit(umov|lane<<19, scratch, mask, 0)
		e.emit(orRegister, secondScratch, secondScratch, scratch)
	}
	e.access(strW, 4, secondScratch, frame, vec.FlagOffset)
}
