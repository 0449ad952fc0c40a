package arm64

import (
	"math/bits"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
)

const (
	ld1r, ld1Lane, st1Lane             = 0x4d40c000, 0x0d400000, 0x0d000000
	widenBytes, widenHalves, withZeros = 0x0f08a400, 0x0f10a400, 1 << 29
	narrowWords, narrowHalves          = 0x0e612800, 0x0e212800
	fcvtl, fcvtn                       = 0x0e217800, 0x0e216800
)

func sizeCode(size int) uint32 { return uint32(bits.TrailingZeros(uint(size))) }

// lane returns the fields of LD1 and ST1 that name the part of a vector at some byte.
func lane(size, at int) uint32 {
	fields := uint32(at>>3)<<30 | uint32(at&7)<<10 | min(sizeCode(size), 2)<<14
	if size == 8 {
		fields |= 1 << 10
	}
	return fields
}

func (e *encoder) element(in *vec.Instr, index int) uint32 {
	return e.address(scalar(in.A), int(in.Imm)+index*int(in.Access.Stride))
}

func (e *encoder) load(in *vec.Instr) {
	dst, count, size := vector(in.Dst), int(in.Access.Lanes), int(in.Access.Size)
	switch whole := count == lanes && in.Access.Adjacent(); {
	case whole && size == 4:
		e.access(ldrQ, 16, dst, scalar(in.A), int(in.Imm))
	case whole:
		e.emit(ld1r|sizeCode(lanes*size)<<10, dst, e.element(in, 0), 0)
	default:
		e.emit(ld1r|sizeCode(size)<<10, dst, e.element(in, 0), 0)
		for index := 1; index < count && !in.Access.Single(); index++ {
			e.emit(ld1Lane|lane(size, index*size), dst, e.element(in, index), 0)
		}
	}
	e.widen(dst, in.Access)
}

func (e *encoder) widen(dst uint32, a vec.Access) {
	var sign uint32
	if a.Format == vec.Unsigned {
		sign = withZeros
	}
	switch {
	case a.Format == vec.Half:
		e.emit(fcvtl, dst, dst, 0)
	case a.Format == vec.BytePairs:
		e.emit(widenBytes, dst, dst, 0)
	case a.Size == 1:
		e.emit(widenBytes|sign, dst, dst, 0)
		e.emit(widenHalves|sign, dst, dst, 0)
	case a.Size == 2:
		e.emit(widenHalves|sign, dst, dst, 0)
	}
}

func (e *encoder) loadScalar(in *vec.Instr) {
	const withZeros, withSign = 0x39400000, 0x39800000
	op := uint32(withZeros)
	if in.Access.Format == vec.Signed && in.Access.Size < 8 {
		op = withSign
	}
	e.emit(op|sizeCode(int(in.Access.Size))<<30, scalar(in.Dst), scalar(in.A), 0)
}

func (e *encoder) store(in *vec.Instr) {
	src, count, size := vector(in.B), int(in.Access.Lanes), int(in.Access.Size)
	switch whole := count == lanes && in.Access.Adjacent(); {
	case whole && size == 4:
		e.access(strQ, 16, src, scalar(in.A), int(in.Imm))
	case whole:
		e.emit(narrowWords, scratchVector, src, 0)
		if size == 1 {
			e.emit(narrowHalves, scratchVector, scratchVector, 0)
		}
		e.emit(st1Lane|lane(lanes*size, 0), scratchVector, e.element(in, 0), 0)
	default:
		for index := range count {
			e.emit(st1Lane|lane(size, 4*index), src, e.element(in, index), 0)
		}
	}
}
