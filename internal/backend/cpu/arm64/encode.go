// Package arm64 encodes vec programs as AArch64 machine code, for NEON.
//
// A kernel is called with its frame in X0. It leaves alone the stack, the platform's X18 and the
// registers from X27 up, which Go reserves.
package arm64

import (
	"encoding/binary"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/diag"
)

const (
	frame = 0
	// The encoder keeps two general registers and one vector for itself.
	scratch, secondScratch, scratchVector = 16, 17, 31
	lanes                                 = 4
)

var scalarRegisters = [...]uint32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 19, 20, 21, 22, 23, 24, 25, 26}

// NEON is the machine that Encode writes for. It may be given ByteDots, which take both factors as signed.
var NEON = vec.Machine{Lanes: lanes, Vectors: scratchVector, Scalars: len(scalarRegisters), QuickMax: true}

func scalar(reg vec.Reg) uint32 { return scalarRegisters[reg-1] }
func vector(reg vec.Reg) uint32 { return uint32(reg - 1) }

// Instructions on general registers, without their operands.
const (
	addImmediate, subImmediate, subsOne            = 0x91000000, 0xd1000000, 0xf1000400
	addRegister, orRegister                        = 0x8b000000, 0x2a000000
	movn, movz, movk                               = 0x92800000, 0xd2800000, 0xf2800000
	ldrX, strX, ldrW, strW                         = 0xf9400000, 0xf9000000, 0xb9400000, 0xb9000000
	ldrsw, prfm                                    = 0xb9800000, 0xf9800000
	multiply, compareRegisters                     = 0x9b007c00, 0xeb00001f
	selectIfGreater, selectIfLower, setIfNotHigher = 0x9a80c000, 0x9a803000, 0x9a9f87e0
	cbz, bne, ret                                  = 0xb4000000, 0x54000001, 0xd65f03c0
)

type encoder struct {
	code  []uint32
	loops []loop
	pool  [][lanes]uint32
	uses  map[int]int // The entry of the pool that each instruction reads.
}

type loop struct{ top, skip int }

// Encode returns the machine code of a program whose registers were allocated for NEON.
func Encode(p *vec.Program, _ vec.Machine) []byte {
	e := encoder{uses: map[int]int{}}
	for i := range p.Instrs {
		instr := &p.Instrs[i]
		if instr.Op < vec.OpConst {
			e.scalarOp(instr)
		} else {
			e.vectorOp(instr)
		}
	}
	e.code = append(e.code, ret)
	for len(e.code)%lanes != 0 {
		e.code = append(e.code, 0)
	}
	for at, entry := range e.uses {
		e.aim(at, len(e.code)+lanes*entry)
	}
	for _, entry := range e.pool {
		e.code = append(e.code, entry[:]...)
	}
	return diag.Must(binary.Append(nil, binary.LittleEndian, e.code))
}

// emit takes the registers in the order of the manual: Rd, Rn, Rm.
func (e *encoder) emit(op, d, n, m uint32) { e.code = append(e.code, op|d|n<<5|m<<16) }

// aim points a branch, or a load from the pool, at an instruction.
func (e *encoder) aim(at, target int) {
	const reach = 1 << 18
	diag.Assert(target-at < reach && at-target < reach, "a kernel is too long")
	e.code[at] |= uint32(target-at) & (2*reach - 1) << 5
}

func (e *encoder) set(dst uint32, value int) {
	low, high := uint32(value)&0xffff, uint32(value)>>16
	if value < 0 {
		e.emit(movn, dst, low^0xffff, 0)
	} else {
		e.emit(movz, dst, low, 0)
	}
	if value < -1<<16 || value >= 1<<16 {
		e.emit(movk|1<<21, dst, high, 0)
	}
}

// offset leaves the flags as they are.
func (e *encoder) offset(dst, base uint32, bytes int) {
	op, size := uint32(addImmediate), uint32(bytes)
	if bytes < 0 {
		op, size = subImmediate, uint32(-bytes)
	}
	if size >= 1<<24 {
		e.set(scratch, bytes)
		e.emit(addRegister, dst, base, scratch)
		return
	}
	if size >= 1<<12 {
		e.emit(op|1<<22|size>>12<<10, dst, base, 0)
		base, size = dst, size&0xfff
	}
	if size != 0 || dst != base {
		e.emit(op|size<<10, dst, base, 0)
	}
}

// address returns a register that points to base + bytes.
func (e *encoder) address(base uint32, bytes int) uint32 {
	if bytes == 0 {
		return base
	}
	e.offset(scratch, base, bytes)
	return scratch
}

// access emits a load or a store whose offset counts in units of its size.
func (e *encoder) access(op uint32, size int, reg, base uint32, bytes int) {
	if bytes < 0 || bytes%size != 0 || bytes/size >= 1<<12 {
		base, bytes = e.address(base, bytes), 0
	}
	e.emit(op|uint32(bytes/size)<<10, reg, base, 0)
}

func (e *encoder) scalarOp(in *vec.Instr) {
	switch imm := int(in.Imm); in.Op {
	case vec.OpArg:
		e.access(ldrX, 8, scalar(in.Dst), frame, vec.ArgsOffset+8*imm)
	case vec.OpFillScalar:
		e.access(ldrX, 8, scalar(in.Dst), frame, imm)
	case vec.OpSpillScalar:
		e.access(strX, 8, scalar(in.A), frame, imm)
	case vec.OpSet:
		e.set(scalar(in.Dst), imm)
	case vec.OpOffset:
		e.offset(scalar(in.Dst), scalar(in.A), imm)
	case vec.OpSum:
		e.emit(addRegister, scalar(in.Dst), scalar(in.A), scalar(in.B))
	case vec.OpProduct:
		e.emit(multiply, scalar(in.Dst), scalar(in.A), scalar(in.B))
	case vec.OpGreatest:
		e.emit(compareRegisters, 0, scalar(in.A), scalar(in.B))
		e.emit(selectIfGreater, scalar(in.Dst), scalar(in.A), scalar(in.B))
	case vec.OpLeastUnsigned:
		e.emit(compareRegisters, 0, scalar(in.A), scalar(in.B))
		e.emit(selectIfLower, scalar(in.Dst), scalar(in.A), scalar(in.B))
	case vec.OpAtMostUnsigned:
		e.emit(compareRegisters, 0, scalar(in.A), scalar(in.B))
		e.emit(setIfNotHigher, scalar(in.Dst), 0, 0)
	case vec.OpLoadScalar:
		e.loadScalar(in)
	case vec.OpIndexed:
		e.access(ldrsw, 4, scratch, scalar(in.B), imm)
		e.emit(addRegister, scalar(in.Dst), scalar(in.A), scratch)
	case vec.OpPrefetch:
		const keepInSecondLevel = 2
		e.access(prfm, 8, keepInSecondLevel, scalar(in.A), imm)
	case vec.OpPrefetchNear:
		const keepInFirstLevel = 0
		e.access(prfm, 8, keepInFirstLevel, scalar(in.A), imm)
	case vec.OpLoop:
		skip := -1
		if in.A != 0 {
			skip = len(e.code)
			e.emit(cbz, scalar(in.A), 0, 0)
		}
		e.loops = append(e.loops, loop{top: len(e.code), skip: skip})
	case vec.OpCountDown:
		e.emit(subsOne, scalar(in.Dst), scalar(in.A), 0)
	case vec.OpRepeat:
		ended := e.loops[len(e.loops)-1]
		e.loops = e.loops[:len(e.loops)-1]
		e.emit(bne, 0, 0, 0)
		e.aim(len(e.code)-1, ended.top)
		if ended.skip >= 0 {
			e.aim(ended.skip, len(e.code))
		}
	}
}
