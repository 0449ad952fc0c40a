package portable

import (
	"math"
	"unsafe"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// lane is what registers hold. The 16-bit floats are held as float32, and booleans and all integers as
// int64; each result is brought back to what its own type can hold.
type lane interface{ float32 | float64 | int64 }

// register is the number of a register.
type register int

func read[T lane](f frame, r register) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(&f.registers[int(r)*chunk])), chunk)[:f.count]
}

// byLane picks the variant of something for the lanes that hold a dtype.
func byLane[V any](dtype tensor.DType, ofFloat32, ofFloat64, ofInt64 V) V {
	switch {
	case dtype == tensor.Float64:
		return ofFloat64
	case ir.ElemOf(dtype).IsFloat():
		return ofFloat32
	}
	return ofInt64
}

func (n *nest) newRegister() register {
	n.registers++
	return register(n.registers - 1)
}

func (n *nest) compile() {
	var sum register
	if n.Term != nil {
		sum = n.newRegister()
		n.compileReduction(sum)
	}
	if store := n.Store; n.Term == nil && store.Value.Kind == plan.Load {
		n.finish = []instruction{n.copier(len(n.Operands), store.Value.Operand)}
		return
	}
	var registers map[*plan.Expr]register
	n.finish, registers = n.evaluate(n.Outer-1, sum, n.Store.Value)
	n.finish = append(n.finish, n.storer(len(n.Operands), registers[n.Store.Value]))
}

func (n *nest) compileReduction(sum register) {
	dtype, along := n.Term.Type, n.Outer-1
	if n.across {
		along = len(n.Dims) - 1
	}
	n.start = []instruction{filler(sum, plan.Identity(n.Combine, dtype))}
	instructions, registers := n.evaluate(along, 0, n.Term)
	term := registers[n.Term]
	combine := operator(&plan.Expr{Op: n.Combine, Type: dtype, Args: []*plan.Expr{n.Term, n.Term}}, sum, sum, term)
	n.term = append(instructions, combine)

	moveDown := byLane(dtype, moveDown[float32], moveDown[float64], moveDown[int64])
	n.fold = func(f frame, count int) {
		for ; count > 1; count -= f.count {
			f.count = count / 2
			moveDown(f, term, sum, count-f.count)
			combine(f)
		}
	}
	if a, b, ok := n.Product(); ok && !n.across && n.Operands[a].Strides[along] == 0 {
		switch dtype {
		case tensor.Float32:
			n.product = scaledSums[float32](n, sum, a, b)
		case tensor.Float64:
			n.product = scaledSums[float64](n, sum, a, b)
		}
	}
}

func moveDown[T lane](f frame, dst, src register, from int) {
	to := read[T](f, dst)
	f.count += from
	copy(to, read[T](f, src)[from:])
}

// evaluate returns the instructions that compute expressions along one loop, and where they leave each.
func (n *nest) evaluate(along int, sum register, roots ...*plan.Expr) ([]instruction, map[*plan.Expr]register) {
	var instructions []instruction
	registers := map[*plan.Expr]register{}
	for _, e := range plan.Order(roots...) {
		dst := sum
		if e.Kind != plan.Reduced {
			dst = n.newRegister()
		}
		registers[e] = dst
		switch e.Kind {
		case plan.Load:
			instructions = append(instructions, n.loader(dst, e.Operand, along))
			continue
		case plan.Literal:
			instructions = append(instructions, filler(dst, e.Value))
			continue
		case plan.Apply:
			args := make([]register, len(e.Args))
			for i, arg := range e.Args {
				args[i] = registers[arg]
			}
			instructions = append(instructions, operator(e, dst, args...))
		}
		if narrow := narrower(e.Type, dst); narrow != nil {
			instructions = append(instructions, narrow)
		}
	}
	return instructions, registers
}

func filler(dst register, value *tensor.Tensor) instruction {
	return byLane(value.DType(), fill[float32], fill[float64], fill[int64])(dst, value)
}

func fill[T lane](dst register, value *tensor.Tensor) instruction {
	x := dense.Numbers[T](value)[0]
	return func(f frame) {
		out := read[T](f, dst)
		for i := range out {
			out[i] = x
		}
	}
}

// operator returns the instruction that applies an expression's op, before any narrowing.
func operator(e *plan.Expr, dst register, args ...register) instruction {
	from := e.Args[len(e.Args)-1].Type
	switch e.Op {
	case stablehlo.Select:
		return byLane(from, selector[float32], selector[float64], selector[int64])(dst, args)
	case stablehlo.Convert:
		return converter(e.Type, from, dst, args[0])
	case stablehlo.BitcastConvert:
		switch {
		case from == e.Type:
		case from == tensor.Float32:
			return unary(dst, args[0], func(x float32) int64 { return int64(math.Float32bits(x)) })
		case e.Type == tensor.Float32:
			return unary(dst, args[0], func(x int64) float32 { return math.Float32frombits(uint32(x)) })
		}
		return converter(e.Type, from, dst, args[0])
	}
	return byLane(from, floatOperator[float32], floatOperator[float64], integerOperator)(e, dst, args)
}

func selector[T lane](dst register, args []register) instruction {
	return func(f frame) {
		out, x, y := read[T](f, dst), read[T](f, args[1]), read[T](f, args[2])
		for i, chosen := range read[int64](f, args[0]) {
			if out[i] = y[i]; chosen != 0 {
				out[i] = x[i]
			}
		}
	}
}

func unary[From, To lane](dst, x register, apply func(From) To) instruction {
	return func(f frame) {
		out := read[To](f, dst)
		for i, x := range read[From](f, x) {
			out[i] = apply(x)
		}
	}
}

func binary[From, To lane](dst register, args []register, apply func(x, y From) To) instruction {
	return func(f frame) {
		out, y := read[To](f, dst), read[From](f, args[1])
		for i, x := range read[From](f, args[0]) {
			out[i] = apply(x, y[i])
		}
	}
}
