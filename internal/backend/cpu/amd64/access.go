package amd64

import "github.com/tensorlathe/lathe/internal/backend/cpu/vec"

// Strided vectors, and AVX2's partial ones, are pieced together 128 bits at a time. Gathers and the
// masked moves of AVX2 would be shorter, but are slower on many processors.

const pieceBytes, pieceLanes = 16, 4

var (
	vmovssLoad   = opcode{2, 1, 0x10}
	vmovssStore  = opcode{2, 1, 0x11}
	vmovsdLoad   = opcode{3, 1 | wBit, 0x10}
	vmovsdStore  = opcode{3, 1 | wBit, 0x11}
	vinsertps    = opcode{1, 3, 0x21}
	vextractps   = opcode{1, 3, 0x17}
	vinsertf128  = opcode{1, 3, 0x18}
	vextractf128 = opcode{1, 3, 0x19}
	vpackssdw    = opcode{1, 1, 0x6b}
	vpackusdw    = opcode{1, 2, 0x2b}
	vpacksswb    = opcode{1, 1, 0x63}
	vpmovsxbw    = opcode{1, 2, 0x20}
	vpmovzxwd    = opcode{1, 2, 0x33}
	vcvtph2ps    = opcode{1, 2, 0x13}
	vcvtps2ph    = opcode{1, 3, 0x1d}
	vpackuswb    = opcode{1, 1, 0x67}

	// By the size of an element.
	broadcasts = [...]opcode{1: {1, 2, 0x78}, 2: {1, 2, 0x79}, 4: vbroadcastss, 8: {1, 2 | wBit, 0x19}}
	inserts    = [...]opcode{1: {1, 3, 0x20}, 2: {1, 1, 0xc4}}
	extracts   = [...]opcode{1: {1, 3, 0x14}, 2: {1, 3, 0x15}}
)

// widening returns the instruction that moves adjacent elements into lanes.
func widening(a vec.Access) opcode {
	switch {
	case a.Size == 4:
		return vmovupsLoad
	case a.Format == vec.Half:
		return vcvtph2ps
	case a.Format == vec.BytePairs:
		return vpmovsxbw
	}
	op := opcode{1, 2, 0x31 + 2*byte(a.Size-1)}
	if a.Format == vec.Signed {
		op.code -= 0x10
	}
	return op
}

// element returns the memory of one lane of a load or a store.
func element(in *vec.Instr, lane int) operand {
	return memory(scalar(in.A), int(in.Imm)+lane*int(in.Access.Stride)).sized(int(in.Access.Size))
}

func (e *encoder) load(in *vec.Instr) {
	dst, count, size := vector(in.Dst), int(in.Access.Lanes), int(in.Access.Size)
	switch {
	case in.Access.Single():
		e.op(broadcasts[in.Access.Size], e.full, dst, 0, element(in, 0))
	case count == e.Lanes && in.Access.Adjacent():
		e.vex(widening(in.Access), ymm, dst, 0, element(in, 0))
		return
	default:
		each := pieceBytes / size
		e.loadPiece(in, dst, 0, min(count, each))
		for first := each; first < count; first += each {
			e.loadPiece(in, vector(in.Temp), first, min(count-first, each))
			e.op(vinsertf128, e.full, dst, dst, register(vector(in.Temp)), byte(first/each))
		}
	}
	if size < 4 {
		e.op(widening(in.Access), e.full, dst, 0, register(dst))
	}
}

// leadingLanes returns how many lanes of a piece one plain move can take, and the moves that do.
func leadingLanes(in *vec.Instr, count int) (moved int, load, store opcode) {
	switch {
	case in.Access.Stride != 4 || count == 1:
		return 1, vmovssLoad, vmovssStore
	case count < pieceLanes:
		return 2, vmovsdLoad, vmovsdStore
	}
	return pieceLanes, vmovupsLoad, vmovupsStore
}

func (e *encoder) loadPiece(in *vec.Instr, dst, first, count int) {
	if in.Access.Size < 4 {
		e.op(broadcasts[in.Access.Size], xmm, dst, 0, element(in, first))
		for lane := 1; lane < count; lane++ {
			e.op(inserts[in.Access.Size], xmm, dst, dst, element(in, first+lane), byte(lane))
		}
		return
	}
	moved, load, _ := leadingLanes(in, count)
	e.op(load, xmm, dst, 0, element(in, first).sized(4*moved))
	for lane := moved; lane < count; lane++ {
		e.op(vinsertps, xmm, dst, dst, element(in, first+lane), byte(lane)<<4)
	}
}

func (e *encoder) store(in *vec.Instr) {
	src, temp, count := vector(in.B), vector(in.Temp), int(in.Access.Lanes)
	switch whole := count == e.Lanes && in.Access.Adjacent(); {
	case whole && in.Access.Size == 4:
		e.vex(vmovupsStore, ymm, src, 0, element(in, 0))
	case whole:
		e.storePacked(in, src, temp)
	default:
		e.storePiece(in, src, 0, min(count, pieceLanes))
		for first := pieceLanes; first < count; first += pieceLanes {
			e.op(vextractf128, e.full, src, 0, register(temp), byte(first/pieceLanes))
			e.storePiece(in, temp, first, min(count-first, pieceLanes))
		}
	}
}

// storePacked stores a whole vector of AVX2 as narrow integers.
func (e *encoder) storePacked(in *vec.Instr, src, temp int) {
	toWords, toBytes := vpackssdw, vpacksswb
	if in.Access.Format != vec.Signed {
		toWords, toBytes = vpackusdw, vpackuswb
	}
	e.vex(vextractf128, ymm, src, 0, register(temp), 1)
	e.vex(toWords, xmm, temp, src, register(temp))
	if in.Access.Size == 2 {
		e.vex(vmovupsStore, xmm, temp, 0, element(in, 0))
		return
	}
	e.vex(toBytes, xmm, temp, temp, register(temp))
	e.vex(vmovsdStore, xmm, temp, 0, element(in, 0))
}

func (e *encoder) storePiece(in *vec.Instr, src, first, count int) {
	if in.Access.Size < 4 {
		for lane := range count {
			e.op(extracts[in.Access.Size], xmm, src, 0, element(in, first+lane), byte(4*lane/int(in.Access.Size)))
		}
		return
	}
	moved, _, store := leadingLanes(in, count)
	e.op(store, xmm, src, 0, element(in, first).sized(4*moved))
	for lane := moved; lane < count; lane++ {
		e.op(vextractps, xmm, src, 0, element(in, first+lane), byte(lane))
	}
}
