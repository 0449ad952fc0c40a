package plan

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// settle drops the conversions and offsets that undo one another where one quantized op meets the next,
// and marks the conversions that have nothing to wrap or saturate.
// storesIntegers means that the results are only read as integers, even if floats hold them.
func (s *survey) settle(n *Nest, storesIntegers bool) {
	s.enter(n)
	anyZero := storesIntegers && !slices.ContainsFunc(n.Exprs(), tellsZerosApart)
	operands := len(n.Operands)
	n.rewrite(func(e *Expr) *Expr {
		if anyZero {
			if shorter := s.butForZeros(e); shorter != nil {
				return shorter
			}
		}
		switch {
		case e.Op == stablehlo.Convert && tracked(e.Type) && tracked(e.Args[0].Type):
			return s.conversion(e.Args[0], e.Type)
		case e.Type == tensor.Int32:
			base, addend := splitAddend(e)
			if base != e {
				base, more := splitAddend(base)
				return plus(base, addend+more)
			}
			return n.withOneBias(e)
		}
		return e
	})
	n.Store.Value = s.clampedLast(n.Store.Value)
	if len(n.Operands) > operands { // Two biases became one.
		n.rebuild(n.load)
	}
}

// clampedLast moves a clamp from before a rounding to just before the conversion to bytes, which a store can do for it.
func (s *survey) clampedLast(e *Expr) *Expr {
	if e.Op != stablehlo.Convert || !e.InRange || e.Type.Size() > 1 || e.Args[0].Type != tensor.Int32 {
		return e
	}
	whole, addend := splitAddend(e.Args[0])
	if whole.Op != stablehlo.Convert || !whole.InRange || whole.Args[0].Op != stablehlo.RoundEven {
		return e
	}
	var clamps []*Expr
	x := whole.Args[0].Args[0]
	for ; (x.Op == stablehlo.Min || x.Op == stablehlo.Max) && isSmallWhole(x.Args[1]); x = x.Args[0] {
		clamps = append(clamps, x)
	}
	const roomy = 1 << 30
	if b := s.of(x); len(clamps) == 0 || !b.finite() || b.magnitude() > roomy || abs(addend) > exactFloats {
		return e
	}
	moved := plus(s.conversion(apply(stablehlo.RoundEven, x), tensor.Int32), addend)
	for _, clamp := range slices.Backward(clamps) {
		moved = apply(clamp.Op, moved, literal(tensor.Int32, numberOf(clamp.Args[1])+float64(addend)))
	}
	return e.withArgs(func(*Expr) *Expr { return moved })
}

func isSmallWhole(e *Expr) bool {
	return e.Kind == Literal && math.Abs(numberOf(e)) <= exactFloats && numberOf(e) == math.Trunc(numberOf(e))
}

// blindToZeros lists ops whose results stay the same, but for the sign of a zero, if that of an operand changes.
var blindToZeros = []*ir.Def{
	stablehlo.Add, stablehlo.Sub, stablehlo.Mul, stablehlo.Max, stablehlo.Min, stablehlo.Convert, stablehlo.RoundEven,
}

func tellsZerosApart(e *Expr) bool { return e.Kind == Apply && !slices.Contains(blindToZeros, e.Op) }

// butForZeros returns a part of an expression that has its value, though perhaps -0 for 0. Or it returns nil.
func (s *survey) butForZeros(e *Expr) *Expr {
	if e.Kind != Apply || e.Type != tensor.Float32 {
		return nil
	}
	x, y := e.Args[0], e.Args[len(e.Args)-1]
	switch e.Op {
	case stablehlo.Convert:
		for x.Op == stablehlo.Convert && x.InRange && isInteger(x.Type) {
			x = x.Args[0]
		}
		if x.Op == stablehlo.RoundEven && x.Type == tensor.Float32 {
			return x
		}
	case stablehlo.Max, stablehlo.Min:
		value, limit := s.of(x), s.of(y)
		isWithin := value.low >= limit.high
		if e.Op == stablehlo.Min {
			isWithin = value.high <= limit.low
		}
		if isWithin && limit.finite() {
			return x
		}
	}
	return nil
}

// withOneBias adds up ahead the two constants of (x + a) + b, where they are laid out alike.
func (n *Nest) withOneBias(e *Expr) *Expr {
	if e.Op != stablehlo.Add || e.Args[0].Op != stablehlo.Add || e.Args[0].Args[1].Kind != Load || e.Args[1].Kind != Load {
		return e
	}
	a, b := n.Operands[e.Args[0].Args[1].Operand], n.Operands[e.Args[1].Operand]
	areConstants := a.Buffer.Storage == Constant && b.Buffer.Storage == Constant && a.Buffer.Count == b.Buffer.Count
	if !areConstants || a.Offset != b.Offset || !slices.Equal(a.Strides, b.Strides) || a.Buffer.Count > maxSurveyed {
		return e
	}
	total := ir.Recipe(ir.Tensor(ir.I32, a.Buffer.Count), "biases", func(in []*tensor.Tensor) *tensor.Tensor {
		sums := slices.Clone(dense.Values[int32](in[0]))
		for i, addend := range dense.Values[int32](in[1]) {
			sums[i] += addend
		}
		return dense.Vector(sums...)
	}, a.Buffer.Constant, b.Buffer.Constant)
	a.Buffer = &Buffer{Storage: Constant, Type: tensor.Int32, Count: a.Buffer.Count, Constant: total}
	return apply(stablehlo.Add, e.Args[0].Args[0], n.load(a))
}

func (s *survey) conversion(x *Expr, to tensor.DType) *Expr {
	for x.Op == stablehlo.Convert && x.InRange && isInteger(x.Args[0].Type) && (isInteger(x.Type) || s.of(x).fits(to)) {
		x = x.Args[0]
	}
	if x.Type == to {
		return x
	}
	from := s.of(x)
	if numbers := from.union(bounds{}); from.maybeNaN && isInteger(to) {
		if numbers.maybeNaN = false; numbers.fits(to) {
			x, from = s.zeroForNaN(x, numbers), numbers
		}
	}
	inRange := from.fits(to) && (isInteger(to) || from.magnitude() <= exactFloats)
	return &Expr{Kind: Apply, Type: to, Op: stablehlo.Convert, Args: []*Expr{x}, InRange: inRange}
}

// zeroForNaN does the one part of a conversion that a clamp before it leaves to be done.
func (s *survey) zeroForNaN(x *Expr, numbers bounds) *Expr {
	if x.Op == stablehlo.RoundEven { // That stays last, where it is a part of the conversion.
		return apply(x.Op, s.zeroForNaN(x.Args[0], numbers))
	}
	isNumber := &Expr{Kind: Apply, Type: tensor.Bool, Op: stablehlo.Compare, Direction: stablehlo.EQ, Args: []*Expr{x, x}}
	x = apply(stablehlo.Select, isNumber, x, literal(x.Type, 0))
	s.exprs[x] = numbers
	return x
}

// splitAddend returns what an int32 adds a literal to, and that literal.
func splitAddend(e *Expr) (*Expr, int) {
	signs := map[bool]int{true: 1, false: -1}
	if (e.Op == stablehlo.Add || e.Op == stablehlo.Sub) && e.Args[1].Kind == Literal {
		return e.Args[0], signs[e.Op == stablehlo.Add] * dense.Ints(e.Args[1].Value)[0]
	}
	return e, 0
}
