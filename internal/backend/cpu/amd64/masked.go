package amd64

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
)

// What AVX-512 does with mask registers, which vec knows nothing of.

var (
	kmovwLoad    = opcode{0, 1, 0x90}
	kmovwOut     = opcode{0, 1, 0x93}
	vpmovm2d     = opcode{2, 2, 0x38}
	vpmovd2m     = opcode{2, 2, 0x39}
	vpternlogd   = opcode{1, 3, 0x25}
	vscalefps    = opcode{1, 2, 0x2c}
	vshuff32x4   = opcode{1, 3, 0x23}
	vinsertf32x8 = opcode{1, 3, 0x1a}

	truncatingStores = [...]opcode{1: {2, 2, 0x31}, 2: {2, 2, 0x33}, 4: vmovupsStore}
	saturatingStores = [...]opcode{vec.SaturatedSigned: {2, 2, 0x21}, vec.SaturatedUnsigned: {2, 2, 0x11}}
)

// Mask register 1 is for the moment. The others keep the masks of partial vectors throughout a kernel.
const passingMask, firstKeptMask, keptMasks = 1, 2, 6

func (e *encoder) keepMasks(p *vec.Program) {
	for i := range p.Instrs {
		a := p.Instrs[i].Access
		isPartial := a.Size > 0 && a.Adjacent() && !a.Single() && needsMask(a)
		if isPartial && len(e.masks) < keptMasks && !slices.Contains(e.masks, a.Lanes) {
			e.loadMask(firstKeptMask+len(e.masks), a.Lanes)
			e.masks = append(e.masks, a.Lanes)
		}
	}
}

func (e *encoder) loadMask(reg int, lanes int32) { e.vex(kmovwLoad, xmm, reg, 0, e.pooled(1<<lanes-1)) }

// shortestVector returns the length of one that holds an access, and its lanes. A longer one could straddle a cache line.
func shortestVector(a vec.Access) (length byte, lanes int) {
	for length, lanes = xmm, pieceLanes; lanes < int(a.Lanes); lanes *= 2 {
		length++
	}
	return length, lanes
}

func needsMask(a vec.Access) bool {
	_, lanes := shortestVector(a)
	return int(a.Lanes) < lanes
}

// maskOf returns a mask that selects the lanes of an access.
func (e *encoder) maskOf(a vec.Access) masking {
	lanes := a.Lanes
	if !needsMask(a) {
		return 0
	}
	if i := slices.Index(e.masks, lanes); i >= 0 {
		return masking(firstKeptMask + i)
	}
	e.loadMask(passingMask, lanes)
	return passingMask
}

// maskedOp reports false for an instruction that is encoded as on AVX2.
func (e *encoder) maskedOp(in *vec.Instr) bool {
	dst, a, b := vector(in.Dst), vector(in.A), vector(in.B)
	switch in.Op {
	case vec.OpLoad, vec.OpStore:
		if !in.Access.Adjacent() || in.Access.Single() {
			return false
		}
		e.maskedAccess(in)
	case vec.OpFlag:
		e.op(vpmovd2m, zmm, passingMask, 0, register(a))
		e.vex(kmovwOut, xmm, scalar(in.Temp), 0, register(passingMask))
		e.raiseFlag(in)
	case vec.OpCompare:
		e.op(vcmpps, zmm, passingMask, a, register(b), predicates[in.Imm])
		e.op(vpmovm2d, zmm, dst, 0, register(passingMask))
	case vec.OpIntEqual, vec.OpIntGreater:
		e.op(binaryOpcodes[in.Op], zmm, passingMask, a, register(b))
		e.op(vpmovm2d, zmm, dst, 0, register(passingMask))
	case vec.OpMax, vec.OpMin:
		if dst == b {
			a, b = b, a
		}
		e.op(vcmpps, zmm, passingMask, a, register(a), ordered)
		e.move(dst, a)
		e.evex(binaryOpcodes[in.Op], zmm, passingMask, dst, a, register(b))
	case vec.OpScale:
		const notLess = 0x15
		e.op(vcmpps, zmm, passingMask, b, register(vector(in.C)), notLess)
		e.evex(vscalefps, zmm, passingMask|zeroing, dst, a, register(b))
	case vec.OpJoinHalves:
		e.op(vinsertf32x8, zmm, dst, a, register(b), 1)
	case vec.OpSelect:
		e.selectBits(dst, a, b, vector(in.C))
	default:
		return false
	}
	return true
}

func (e *encoder) maskedAccess(in *vec.Instr) {
	length, lanes := shortestVector(in.Access)
	mask, at := e.maskOf(in.Access), element(in, 0).sized(lanes*int(in.Access.Size))
	if in.Op == vec.OpStore {
		op := saturatingStores[in.Access.Format]
		if op == (opcode{}) {
			op = truncatingStores[in.Access.Size]
		}
		e.evex(op, length, mask, vector(in.B), 0, at)
		return
	}
	if mask != 0 {
		mask |= zeroing
	}
	e.evex(widening(in.Access), length, mask, vector(in.Dst), 0, at)
}

// selectBits uses a truth table, whose first input is also its output.
func (e *encoder) selectBits(dst, mask, then, otherwise int) {
	const first, second, third byte = 0xf0, 0xcc, 0xaa
	table := func(mask, then, otherwise byte) byte { return mask&then | ^mask&otherwise }
	switch dst {
	case then:
		e.op(vpternlogd, zmm, dst, mask, register(otherwise), table(second, first, third))
	case otherwise:
		e.op(vpternlogd, zmm, dst, mask, register(then), table(second, third, first))
	default:
		e.move(dst, mask)
		e.op(vpternlogd, zmm, dst, then, register(otherwise), table(first, second, third))
	}
}
