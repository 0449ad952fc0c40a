package vec

import (
	"math"
	"slices"
)

type (
	// V is a virtual vector register.
	V Reg
	// S is a virtual scalar register: an address or a count.
	S Reg
)

// Builder writes a Program, once it is Reset. A value made inside a loop must not be used after it.
type Builder struct {
	Machine
	program   Program
	constants []constant // Those made since the last edge of a loop.
	pieces    []Instr    // For Interleave.
	allocator allocator
}

type constant struct {
	op  Op
	imm int64
	V
}

// typicalLength is room for most programs. Growing to it by doubling would cost a cold start more than writing them.
const typicalLength = 1280

// Reset starts an empty program, in the memory of the last one.
func (b *Builder) Reset(m Machine) {
	instrs := slices.Grow(b.program.Instrs[:0], typicalLength)
	b.Machine, b.constants = m, b.constants[:0]
	b.program = Program{Instrs: instrs, isVector: append(b.program.isVector[:0], false), allocator: &b.allocator}
}

// Program returns what was built.
func (b *Builder) Program() *Program { return &b.program }

func (b *Builder) emit(instr Instr) { b.add(&instr, instr.Dst) }

func (b *Builder) scalar(instr Instr) S { return S(b.add(&instr, b.program.newReg(false))) }

func (b *Builder) vector(instr Instr) V { return V(b.add(&instr, b.program.newReg(true))) }

// add copies field by field, since a processor stalls on a wide load of what narrow stores have just written.
func (b *Builder) add(instr *Instr, dst Reg) Reg {
	b.program.Instrs = append(b.program.Instrs, Instr{})
	to, access := &b.program.Instrs[len(b.program.Instrs)-1], &instr.Access
	to.Imm, to.Op, to.Dst, to.A, to.B, to.C, to.Temp = instr.Imm, instr.Op, dst, instr.A, instr.B, instr.C, instr.Temp
	to.Access = Access{access.Lanes, access.Size, access.Stride, access.Format}
	return dst
}

// Arg returns one of the kernel's arguments.
func (b *Builder) Arg(index int) S { return b.scalar(Instr{Op: OpArg, Imm: int64(index)}) }

// Scalar returns a new scalar.
func (b *Builder) Scalar(value int) S {
	s := b.scalar(Instr{Op: OpSet, Imm: int64(nearest(value))})
	b.Advance(s, value-nearest(value))
	return s
}

// nearest returns as much of a distance as an instruction holds.
func nearest(bytes int) int { return min(max(bytes, -maxOffset), maxOffset) }

// Offset returns a new scalar, s + bytes.
func (b *Builder) Offset(s S, bytes int) S {
	s = b.scalar(Instr{Op: OpOffset, A: Reg(s), Imm: int64(nearest(bytes))})
	b.Advance(s, bytes-nearest(bytes))
	return s
}

// near returns an address as a pointer and an offset that an instruction holds.
func (b *Builder) near(s S, offset int) (Reg, int64) {
	if offset != nearest(offset) {
		s, offset = b.Offset(s, offset), 0
	}
	return Reg(s), int64(offset)
}

// ScalarOp applies an operation to two scalars.
func (b *Builder) ScalarOp(op Op, s, t S) S { return b.scalar(Instr{Op: op, A: Reg(s), B: Reg(t)}) }

// LoadScalar reads one integer.
func (b *Builder) LoadScalar(s S, access Access) S {
	return b.scalar(Instr{Op: OpLoadScalar, A: Reg(s), Access: access})
}

// Sum returns a new scalar, s + t.
func (b *Builder) Sum(s, t S) S { return b.ScalarOp(OpSum, s, t) }

// Indexed returns s plus entry index of a table of int32.
func (b *Builder) Indexed(s, table S, index int) S {
	temp := b.program.newReg(false)
	return b.scalar(Instr{Op: OpIndexed, A: Reg(s), B: Reg(table), Imm: 4 * int64(index), Temp: temp})
}

// Advance adds to s in place.
func (b *Builder) Advance(s S, bytes int) {
	for ; bytes != 0; bytes -= nearest(bytes) {
		b.emit(Instr{Op: OpOffset, Dst: Reg(s), A: Reg(s), Imm: int64(nearest(bytes))})
	}
}

// Set changes a scalar.
func (b *Builder) Set(s, value S) { b.emit(Instr{Op: OpOffset, Dst: Reg(s), A: Reg(value)}) }

// Prefetch asks for a cache line ahead of its use.
func (b *Builder) Prefetch(s S, offset int) {
	b.emit(Instr{Op: OpPrefetch, A: Reg(s), Imm: int64(offset)})
}

// PrefetchNear asks for a cache line shortly ahead of its use.
func (b *Builder) PrefetchNear(s S, offset int) {
	b.emit(Instr{Op: OpPrefetchNear, A: Reg(s), Imm: int64(offset)})
}

// Times runs body a number of times that is known now.
func (b *Builder) Times(count int, body func()) {
	switch {
	case count == 1:
		body()
	case count > 1:
		b.loop(b.scalar(Instr{Op: OpSet, Imm: int64(count)}), Instr{Op: OpLoop}, body)
	}
}

// Loop runs body count times, which may be none. It uses count up.
func (b *Builder) Loop(count S, body func()) { b.loop(count, Instr{Op: OpLoop, A: Reg(count)}, body) }

func (b *Builder) loop(count S, start Instr, body func()) {
	b.constants = b.constants[:0]
	b.emit(start)
	body()
	b.emit(Instr{Op: OpCountDown, Dst: Reg(count), A: Reg(count)})
	b.emit(Instr{Op: OpRepeat})
	b.constants = b.constants[:0]
}

// Variable returns a new vector with these bits in each lane, to be changed by Assign or Accumulate.
func (b *Builder) Variable(bits uint32) V { return b.vector(Instr{Op: OpConst, Imm: int64(bits)}) }

// Bits returns a constant with these bits in each lane.
func (b *Builder) Bits(bits uint32) V { return b.constant(OpConst, int64(bits)) }

func (b *Builder) constant(op Op, imm int64) V {
	for _, c := range b.constants {
		if c.imm == imm && c.op == op {
			return c.V
		}
	}
	v := b.vector(Instr{Op: op, Imm: imm})
	b.constants = append(b.constants, constant{op, imm, v})
	return v
}

// Float returns a constant of floats.
func (b *Builder) Float(value float64) V { return b.Bits(math.Float32bits(float32(value))) }

// Int returns a constant of integers.
func (b *Builder) Int(value int32) V { return b.Bits(uint32(value)) }

// LaneIndex returns the integers 0, 1, 2, ...
func (b *Builder) LaneIndex() V { return b.vector(Instr{Op: OpLaneIndex}) }

// Splat returns the low 32 bits of s in each lane.
func (b *Builder) Splat(s S) V { return b.vector(Instr{Op: OpSplat, A: Reg(s)}) }

// Load reads memory at s + offset.
func (b *Builder) Load(s S, offset int, access Access) V {
	base, imm := b.near(s, offset)
	return b.vector(Instr{Op: OpLoad, A: base, Imm: imm, Access: access, Temp: b.tempFor(access)})
}

// Store writes memory at s + offset.
func (b *Builder) Store(s S, offset int, access Access, v V) {
	base, imm := b.near(s, offset)
	b.emit(Instr{Op: OpStore, A: base, B: Reg(v), Imm: imm, Access: access, Temp: b.tempFor(access)})
}

// tempFor gives the encoder a temporary register for accesses that it may have to piece together.
func (b *Builder) tempFor(access Access) Reg {
	if access.Single() || access.Adjacent() && (b.Masked || access.Size == 4 && int(access.Lanes) == b.Lanes) {
		return 0
	}
	return b.program.newReg(true)
}

// Flag tells the kernel's caller if one of the first lanes of mask is set.
func (b *Builder) Flag(mask V, lanes int) {
	b.emit(Instr{Op: OpFlag, A: Reg(mask), Access: Access{Lanes: int32(lanes)}, Temp: b.program.newReg(false)})
}

// Assign changes a variable.
func (b *Builder) Assign(variable, value V) {
	b.emit(Instr{Op: OpMove, Dst: Reg(variable), A: Reg(value)})
}

// Accumulate adds x·y to a variable.
func (b *Builder) Accumulate(variable, x, y V) {
	b.emit(Instr{Op: OpMulAdd, Dst: Reg(variable), A: Reg(x), B: Reg(y), C: Reg(variable)})
}

// AccumulatePairs adds to a variable the products of the two int16 in each lane of x and y.
func (b *Builder) AccumulatePairs(variable, x, y V) {
	if b.PairDots {
		b.emit(Instr{Op: OpDotPairs, Dst: Reg(variable), A: Reg(x), B: Reg(y), C: Reg(variable)})
		return
	}
	b.emit(Instr{Op: OpIntAdd, Dst: Reg(variable), A: Reg(variable), B: Reg(b.Binary(OpMulPairs, x, y))})
}

// AccumulateBytes adds to a variable the products of the four bytes in each lane of x and y. A machine
// without the instruction takes those of x as unsigned, and is slow.
func (b *Builder) AccumulateBytes(variable, x, y V) {
	if b.ByteDots {
		b.emit(Instr{Op: OpDotBytes, Dst: Reg(variable), A: Reg(x), B: Reg(y), C: Reg(variable)})
		return
	}
	for shift := 0; shift < 32; shift += 8 {
		unsigned := b.And(b.ShiftRight(b.ShiftLeft(x, shift), 24), b.Int(0xff))
		signed := b.ShiftRight(b.ShiftLeft(y, shift), 24)
		product := b.Binary(OpIntMul, unsigned, signed)
		b.emit(Instr{Op: OpIntAdd, Dst: Reg(variable), A: Reg(variable), B: Reg(product)})
	}
}

// Unary applies an operation that has one operand.
func (b *Builder) Unary(op Op, x V) V { return b.vector(Instr{Op: op, A: Reg(x)}) }

// Binary applies an operation that has two.
func (b *Builder) Binary(op Op, x, y V) V { return b.vector(Instr{Op: op, A: Reg(x), B: Reg(y)}) }

// Add returns x + y.
func (b *Builder) Add(x, y V) V { return b.Binary(OpAdd, x, y) }

// Sub returns x - y.
func (b *Builder) Sub(x, y V) V { return b.Binary(OpSub, x, y) }

// Mul returns x·y.
func (b *Builder) Mul(x, y V) V { return b.Binary(OpMul, x, y) }

// Div returns x / y.
func (b *Builder) Div(x, y V) V { return b.Binary(OpDiv, x, y) }

// And returns the bits that x and y share.
func (b *Builder) And(x, y V) V { return b.Binary(OpAnd, x, y) }

// Or returns the bits of either.
func (b *Builder) Or(x, y V) V { return b.Binary(OpOr, x, y) }

// Xor returns the bits that differ.
func (b *Builder) Xor(x, y V) V { return b.Binary(OpXor, x, y) }

// Not flips every bit.
func (b *Builder) Not(x V) V { return b.Xor(x, b.Int(-1)) }

// MulAdd returns z + x·y.
func (b *Builder) MulAdd(x, y, z V) V {
	return b.vector(Instr{Op: OpMulAdd, A: Reg(x), B: Reg(y), C: Reg(z)})
}

// MulSub returns z - x·y.
func (b *Builder) MulSub(x, y, z V) V {
	return b.vector(Instr{Op: OpMulSub, A: Reg(x), B: Reg(y), C: Reg(z)})
}

// Select returns x where mask is set, else y.
func (b *Builder) Select(mask, x, y V) V {
	return b.vector(Instr{Op: OpSelect, A: Reg(mask), B: Reg(x), C: Reg(y)})
}

// Compare returns a mask of the floats for which a predicate holds.
func (b *Builder) Compare(x V, predicate Predicate, y V) V {
	return b.vector(Instr{Op: OpCompare, A: Reg(x), B: Reg(y), Imm: int64(predicate)})
}

// Round rounds floats to whole numbers.
func (b *Builder) Round(x V, rounding Rounding) V {
	return b.vector(Instr{Op: OpRound, A: Reg(x), Imm: int64(rounding)})
}

// ShiftLeft shifts integers.
func (b *Builder) ShiftLeft(x V, bits int) V {
	return b.vector(Instr{Op: OpShiftLeft, A: Reg(x), Imm: int64(bits)})
}

// ShiftRight shifts signed integers.
func (b *Builder) ShiftRight(x V, bits int) V {
	return b.vector(Instr{Op: OpShiftRight, A: Reg(x), Imm: int64(bits)})
}

// Swap returns x with lane i taken from lane i^distance, which is a power of two.
func (b *Builder) Swap(x V, distance int) V {
	return b.vector(Instr{Op: OpSwap, A: Reg(x), Imm: int64(distance)})
}
