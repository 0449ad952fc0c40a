package amd64

import "github.com/tensorlathe/lathe/internal/backend/cpu/vec"

// An instruction can take one operand from memory, and on AVX-512 repeat it in every lane. That saves the load an
// instruction of its own, and kernels are often bound by how many of those a core can start.

// broadcasting has an operand's one element fill every lane.
const broadcasting masking = 0x10

// takesFromMemory reports which of an operation's operands may be there. A can if it can change places with B.
func takesFromMemory(op vec.Op) (a, b bool) {
	switch op {
	case vec.OpAdd, vec.OpMul, vec.OpAnd, vec.OpOr, vec.OpXor, vec.OpIntAdd, vec.OpIntMul, vec.OpIntMax, vec.OpIntMin:
		return true, true
	case vec.OpSub, vec.OpDiv, vec.OpGreaterOr, vec.OpLessOr, vec.OpIntSub:
		return false, true
	}
	return false, false
}

// source is memory that stands for a register.
type source struct {
	operand
	mode masking
}

func (e *encoder) sourceOf(in *vec.Instr) (source, bool) {
	switch access := in.Access; {
	case in.Op == vec.OpFill:
		return source{operand: memory(frame, int(in.Imm))}, true
	case in.Op == vec.OpConst && e.Masked && in.Imm != 0:
		return source{operand: e.pooled(in.Imm), mode: broadcasting}, true
	case in.Op != vec.OpLoad || access.Size != 4:
	case access.Single():
		return source{operand: element(in, 0), mode: broadcasting}, e.Masked
	case access.Adjacent() && int(access.Lanes) == e.Lanes:
		return source{operand: element(in, 0).sized(0)}, true
	}
	return source{}, false
}

// fold encodes as one a load and the next instruction, which alone reads it. It reports whether it could.
func (e *encoder) fold(load, in *vec.Instr) bool {
	from, ok := e.sourceOf(load)
	if !ok {
		return false
	}
	other, loaded := in.A, in.B
	if in.A == load.Dst {
		other, loaded = in.B, in.A
	}
	emit := func(op opcode, dst, second vec.Reg) {
		if e.Masked {
			e.evex(op, zmm, from.mode, vector(dst), vector(second), from.operand)
		} else {
			e.vex(op, ymm, vector(dst), vector(second), from.operand)
		}
	}
	if in.Op == vec.OpMulAdd || in.Op == vec.OpMulSub {
		return e.foldMultiplyAdd(in, load.Dst, emit)
	}
	swaps, listed := takesFromMemory(in.Op)
	if !listed || loaded != load.Dst || other == load.Dst || in.A == load.Dst && !swaps {
		return false
	}
	emit(binaryOpcodes[in.Op], in.Dst, other)
	return true
}

func (e *encoder) foldMultiplyAdd(in *vec.Instr, loaded vec.Reg, emit func(op opcode, dst, second vec.Reg)) bool {
	// A form's digits name the two factors and then the addend. The third operand is the one in memory.
	const form132, form213, form231 = 0x98, 0xa8, 0xb8
	form := func(code byte) opcode {
		if in.Op == vec.OpMulSub {
			code += 4
		}
		return opcode{1, 2, code}
	}
	a, b, c := in.A, in.B, in.C
	if a == loaded || c == loaded && b == in.Dst {
		a, b = b, a
	}
	switch {
	case a == loaded || b == loaded && c == loaded:
		return false
	case c == loaded && a == in.Dst:
		emit(form(form213), in.Dst, b)
	case c == loaded:
		return false
	case a == in.Dst && c != in.Dst:
		emit(form(form132), in.Dst, c)
	default:
		e.move(vector(in.Dst), vector(c))
		emit(form(form231), in.Dst, a)
	}
	return true
}
