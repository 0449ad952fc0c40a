package amd64

import "github.com/tensorlathe/lathe/internal/backend/cpu/vec"

// Partial and strided vectors are pieced together from their two halves. The masked moves and gathers
// of AVX2 would be shorter, but are slower on AMD's processors.

const halfLanes = lanes / 2

var (
	vmovssLoad   = opcode{2, 1, 0x10}
	vmovssStore  = opcode{2, 1, 0x11}
	vmovsdLoad   = opcode{3, 1, 0x10}
	vmovsdStore  = opcode{3, 1, 0x11}
	vinsertps    = opcode{1, 3, 0x21}
	vextractps   = opcode{1, 3, 0x17}
	vpinsrb      = opcode{1, 3, 0x20}
	vpextrb      = opcode{1, 3, 0x14}
	vpmovzxbd    = opcode{1, 2, 0x31}
	vpbroadcastb = opcode{1, 2, 0x78}
	vinsertf128  = opcode{1, 3, 0x18}
	vextractf128 = opcode{1, 3, 0x19}
)

// element returns the memory of one lane of a load or a store.
func element(in *vec.Instr, lane int) operand {
	return memory(scalar(in.A), int(in.Imm)+lane*int(in.Access.Stride))
}

func (e *encoder) load(in *vec.Instr) {
	dst, count, bytes := vector(in.Dst), int(in.Access.Lanes), in.Access.Size == 1
	whole := count == lanes && in.Access.Stride == in.Access.Size
	switch {
	case (in.Access.Stride == 0 || count == 1) && bytes:
		e.vex(vpbroadcastb, xmm, dst, 0, element(in, 0))
		e.vex(vpmovzxbd, ymm, dst, 0, register(dst))
	case in.Access.Stride == 0 || count == 1:
		e.vex(vbroadcastss, ymm, dst, 0, element(in, 0))
	case whole && bytes:
		e.vex(vpmovzxbd, ymm, dst, 0, element(in, 0))
	case whole:
		e.vex(vmovupsLoad, ymm, dst, 0, element(in, 0))
	case bytes:
		e.vex(vxorps, xmm, dst, dst, register(dst))
		for lane := range count {
			e.vex(vpinsrb, xmm, dst, dst, element(in, lane), byte(lane))
		}
		e.vex(vpmovzxbd, ymm, dst, 0, register(dst))
	default:
		e.loadHalf(in, dst, 0, min(count, halfLanes))
		if count > halfLanes {
			e.loadHalf(in, vector(in.Temp), halfLanes, count-halfLanes)
			e.vex(vinsertf128, ymm, dst, dst, register(vector(in.Temp)), 1)
		}
	}
}

// leadingLanes returns how many lanes of a half one plain move can take, and the moves that do.
func leadingLanes(in *vec.Instr, count int) (moved int, load, store opcode) {
	switch {
	case in.Access.Stride != 4 || count == 1:
		return 1, vmovssLoad, vmovssStore
	case count < halfLanes:
		return 2, vmovsdLoad, vmovsdStore
	}
	return halfLanes, vmovupsLoad, vmovupsStore
}

func (e *encoder) loadHalf(in *vec.Instr, dst, first, count int) {
	moved, load, _ := leadingLanes(in, count)
	e.vex(load, xmm, dst, 0, element(in, first))
	for lane := moved; lane < count; lane++ {
		e.vex(vinsertps, xmm, dst, dst, element(in, first+lane), byte(lane)<<4)
	}
}

func (e *encoder) store(in *vec.Instr) {
	src, count := vector(in.B), int(in.Access.Lanes)
	if in.Access == (vec.Access{Lanes: lanes, Size: 4, Stride: 4}) {
		e.vex(vmovupsStore, ymm, src, 0, element(in, 0))
		return
	}
	e.storeHalf(in, src, 0, min(count, halfLanes))
	if count > halfLanes {
		e.vex(vextractf128, ymm, src, 0, register(vector(in.Temp)), 1)
		e.storeHalf(in, vector(in.Temp), halfLanes, count-halfLanes)
	}
}

func (e *encoder) storeHalf(in *vec.Instr, src, first, count int) {
	if in.Access.Size == 1 {
		for lane := range count {
			e.vex(vpextrb, xmm, src, 0, element(in, first+lane), byte(4*lane))
		}
		return
	}
	moved, _, store := leadingLanes(in, count)
	e.vex(store, xmm, src, 0, element(in, first))
	for lane := moved; lane < count; lane++ {
		e.vex(vextractps, xmm, src, 0, element(in, first+lane), byte(lane))
	}
}
