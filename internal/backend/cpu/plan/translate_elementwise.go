package plan

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Operators lists what an Expr can apply. Every device has all of them, for all types but complex.
var Operators = []*ir.Def{
	stablehlo.Abs, stablehlo.Neg, stablehlo.Sign, stablehlo.Not, stablehlo.IsFinite,
	stablehlo.Ceil, stablehlo.Floor, stablehlo.RoundEven, stablehlo.RoundAway,
	stablehlo.Sqrt, stablehlo.Rsqrt, stablehlo.Exp, stablehlo.Expm1, stablehlo.Log, stablehlo.Log1p,
	stablehlo.Logistic, stablehlo.Tanh, stablehlo.Sin, stablehlo.Cos, stablehlo.Tan,
	stablehlo.Add, stablehlo.Sub, stablehlo.Mul, stablehlo.Div, stablehlo.Rem, stablehlo.Max, stablehlo.Min,
	stablehlo.Pow, stablehlo.Atan2, stablehlo.And, stablehlo.Or, stablehlo.Xor,
	stablehlo.ShiftLeft, stablehlo.ShiftRightLogical, stablehlo.ShiftRightArithmetic,
	stablehlo.Compare, stablehlo.Select, stablehlo.Convert, stablehlo.BitcastConvert,
}

func (t *translator) elementwise(op *ir.Op) (array, bool) {
	if !expressible(op) {
		return array{}, false
	}
	result := t.temporary(op.Out(0).Type())
	widens := op.Is(stablehlo.Convert) && result.Buffer.Type == tensor.Int32
	if x := t.in(op.In(0)); widens && isNarrowConstant(x.Buffer) {
		narrow := x.Buffer
		x.Buffer = shiftedConstant(narrow, tensor.Int32, 0)
		x.Buffer.narrow = narrow
		return x, true
	}
	shape := result.shape
	if distinct := t.distinctShape(op); !slices.Equal(distinct, shape) {
		result = temporary(result.Buffer.Type, distinct)
	}
	n := t.each(result.shape)
	var args []*Expr
	for _, operand := range op.Operands() {
		x := t.in(operand)
		args = append(args, n.load(x.broadcast(shape, dense.Iota(len(x.shape))).View))
	}
	value := &Expr{Kind: Apply, Type: result.Buffer.Type, Op: op.Def, Args: args}
	switch op.Def {
	case stablehlo.Compare:
		value.Direction = stablehlo.DirectionOf(op)
	case stablehlo.Clamp:
		value = apply(stablehlo.Min, apply(stablehlo.Max, args[1], args[0]), args[2])
	case stablehlo.Pow:
		value = smallPower(value)
	}
	t.extendTail(op, n, result, value)
	if !slices.Equal(result.shape, shape) {
		result = result.broadcast(shape, dense.Iota(len(shape)))
	}
	return result, true
}

// distinctShape returns that of an op's result, with 1 for each axis along which all its operands only repeat.
func (t *translator) distinctShape(op *ir.Op) []int {
	shape := slices.Clone(op.Out(0).Shape())
	for axis, size := range shape {
		varies := func(operand *ir.Value) bool { return operand.Rank() > 0 && t.in(operand).Strides[axis] != 0 }
		if size > 1 && !slices.ContainsFunc(op.Operands(), varies) {
			shape[axis] = 1
		}
	}
	return shape
}

func isNarrowConstant(b *Buffer) bool {
	return b.Storage == Constant && isInteger(b.Type) && b.Type.Size() < 4 && b.Count > 1
}

func expressible(op *ir.Op) bool {
	switch {
	case !op.Is(Operators...) && !op.Is(stablehlo.Clamp) || !computableOp(op):
		return false
	case op.Is(stablehlo.Compare):
		return !stablehlo.IsTotalOrder(op) || !op.In(0).Type().IsFloat()
	case op.Is(stablehlo.BitcastConvert):
		return op.In(0).Type().Width() == 32 && op.Out(0).Type().Width() == 32
	case op.Is(stablehlo.Pow):
		return op.In(0).Type().IsFloat()
	}
	return true
}

// smallPower turns squares, cubes and the like into products.
func smallPower(pow *Expr) *Expr {
	base, exponent := pow.Args[0], pow.Args[1]
	if exponent.Kind != Literal || base.Type.Size() < 4 {
		return pow
	}
	n := dense.Numbers[float64](exponent.Value)[0]
	if !slices.Contains([]float64{1, 2, 3, 4}, n) {
		return pow
	}
	product := base
	for range int(n) - 1 {
		product = apply(stablehlo.Mul, product, base)
	}
	return product
}

func (t *translator) iota(op *ir.Op) (array, bool) {
	result, axis := t.temporary(op.Out(0).Type()), op.Int("iota_dimension")
	if !computableOp(op) || result.shape[axis] > math.MaxInt32 {
		return array{}, false
	}
	index := View{Buffer: counting, Strides: zeros(len(result.shape))}
	index.Strides[axis] = 1
	n := t.each(result.shape)
	t.store(n, result, converted(n.load(index), result.Buffer.Type))
	return result, true
}

var counting = &Buffer{Storage: Counting, Type: tensor.Int32}

func converted(e *Expr, to tensor.DType) *Expr {
	if e.Type == to {
		return e
	}
	return &Expr{Kind: Apply, Type: to, Op: stablehlo.Convert, Args: []*Expr{e}}
}
