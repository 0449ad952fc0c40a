package amd64

import (
	"cmp"
	"encoding/binary"
)

// General registers, by their numbers in instructions.
const (
	rax = iota
	rcx
	rdx
	rbx
	rsp
	rbp
	rsi
	rdi
)

// operand is the second operand of ModRM: a register, memory at a base, or an entry of the pool.
type operand struct {
	kind   operandKind
	reg    int
	offset int
	// size is the bytes of memory that are touched, by which EVEX scales short displacements. If it is 0,
	// they are a whole vector.
	size int
}

type operandKind uint8

const (
	direct operandKind = iota
	indirect
	pooled
)

func register(reg int) operand        { return operand{kind: direct, reg: reg} }
func memory(base, offset int) operand { return operand{kind: indirect, reg: base, offset: offset} }

func (o operand) sized(size int) operand {
	o.size = size
	return o
}

// opcode is an instruction that VEX or EVEX encodes.
type opcode struct {
	prefix byte // 0, or 1 to 3 for 66, F3 and F2.
	table  byte // 1 to 3 for 0F, 0F38 and 0F3A, and perhaps wBit.
	code   byte
}

// wBit asks EVEX for elements of 64 bits. VEX needs no such bit for these instructions.
const wBit = 0x80

// Vector lengths.
const (
	xmm = 0
	ymm = 1
	zmm = 2
)

type assembler struct {
	code    []byte
	pool    []byte // Constants, placed after the code.
	patches []patch
}

// patch is a displacement that must reach from the end of its instruction to an entry of the pool.
type patch struct{ at, end, entry int }

// vex emits an instruction. Where it has no second source, second is 0.
func (a *assembler) vex(op opcode, length byte, reg, second int, rm operand, immediate ...byte) {
	op.table &^= wBit
	notR, notB := ^byte(reg>>3)&1, ^byte(rm.reg>>3)&1
	last := ^byte(second)&15<<3 | length<<2 | op.prefix
	if notB == 1 && op.table == 1 {
		a.code = append(a.code, 0xc5, notR<<7|last, op.code)
	} else {
		a.code = append(a.code, 0xc4, notR<<7|1<<6|notB<<5|op.table, last, op.code)
	}
	a.modRM(reg, rm, 1, immediate)
}

// masking is the low bits of EVEX's last byte: a mask register, and perhaps zeroing.
type masking byte

const zeroing masking = 0x80

// evex emits an instruction on any of the 32 registers.
func (a *assembler) evex(op opcode, length byte, mask masking, reg, second int, rm operand, immediate ...byte) {
	not := func(reg, bit int) byte { return ^byte(reg>>bit) & 1 }
	a.code = append(a.code, 0x62,
		not(reg, 3)<<7|not(rm.reg, 4)<<6|not(rm.reg, 3)<<5|not(reg, 4)<<4|op.table&^wBit,
		op.table&wBit|^byte(second)&15<<3|4|op.prefix,
		byte(mask)|length<<5|not(second, 4)<<3, op.code)
	a.modRM(reg, rm, cmp.Or(rm.size, 16<<length), immediate)
}

// wide emits an instruction on 64-bit general registers.
func (a *assembler) wide(code byte, reg int, rm operand, immediate ...byte) {
	a.code = append(a.code, 0x48|byte(reg>>3)<<2|byte(rm.reg>>3), code)
	a.modRM(reg, rm, 1, immediate)
}

// escaped is wide for an instruction of the table 0F.
func (a *assembler) escaped(code byte, reg int, rm operand) {
	a.code = append(a.code, 0x48|byte(reg>>3)<<2|byte(rm.reg>>3), 0x0f, code)
	a.modRM(reg, rm, 1, nil)
}

func (a *assembler) modRM(reg int, rm operand, scale int, immediate []byte) {
	fields := byte(reg&7)<<3 | byte(rm.reg&7)
	switch rm.kind {
	case direct:
		a.code = append(a.code, 0xc0|fields)
	case pooled:
		a.code = append(a.code, fields|5, 0, 0, 0, 0)
		a.patches = append(a.patches, patch{len(a.code) - 4, len(a.code) + len(immediate), rm.offset})
	case indirect:
		var displacement []byte
		switch {
		case rm.offset == 0 && rm.reg&7 != rbp:
		case rm.offset == scale*int(int8(rm.offset/scale)):
			fields, displacement = 0x40|fields, []byte{byte(rm.offset / scale)}
		default:
			fields, displacement = 0x80|fields, word(rm.offset)
		}
		a.code = append(a.code, fields)
		if rm.reg&7 == rsp {
			a.code = append(a.code, 0x24) // This base can only be named through a SIB byte.
		}
		a.code = append(a.code, displacement...)
	}
	if len(immediate) > 0 {
		a.code = append(a.code, immediate...)
	}
}

func word(value int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(value)) }

// Conditions of jumps.
const (
	ifZero    = 0x84
	ifNotZero = 0x85
)

// jump emits a conditional jump, and returns the end of it for aim.
func (a *assembler) jump(condition byte) int {
	a.code = append(a.code, 0x0f, condition, 0, 0, 0, 0)
	return len(a.code)
}

func (a *assembler) aim(jump, target int) { copy(a.code[jump-4:], word(target-jump)) }

// constant adds 32-bit words to the pool.
func (a *assembler) constant(words ...int) operand {
	entry := operand{kind: pooled, offset: len(a.pool)}
	for _, value := range words {
		a.pool = append(a.pool, word(value)...)
	}
	return entry
}

// finish returns the code with its pool, which starts on a cache line of its own.
func (a *assembler) finish() []byte {
	const trap = 0xcc
	for len(a.code)%64 != 0 {
		a.code = append(a.code, trap)
	}
	for _, p := range a.patches {
		copy(a.code[p.at:], word(len(a.code)+p.entry-p.end))
	}
	return append(a.code, a.pool...)
}
