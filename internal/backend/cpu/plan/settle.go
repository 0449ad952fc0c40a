package plan

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

// settle drops the conversions and offsets that undo one another where one quantized op meets the next,
// and marks the conversions that have nothing to wrap or saturate.
func (s *survey) settle(n *Nest) {
	s.enter(n)
	n.rewrite(func(e *Expr) *Expr {
		switch {
		case e.Op == stablehlo.Convert && tracked(e.Type) && tracked(e.Args[0].Type):
			return s.conversion(e.Args[0], e.Type)
		case e.Type == tensor.Int32:
			base, addend := splitAddend(e)
			if base != e {
				base, more := splitAddend(base)
				return plus(base, addend+more)
			}
		}
		return e
	})
}

func (s *survey) conversion(x *Expr, to tensor.DType) *Expr {
	for x.Op == stablehlo.Convert && x.InRange && isInteger(x.Args[0].Type) && (isInteger(x.Type) || s.of(x).fits(to)) {
		x = x.Args[0]
	}
	if x.Type == to {
		return x
	}
	from := s.of(x)
	inRange := from.fits(to) && (isInteger(to) || from.magnitude() <= exactFloats)
	return &Expr{Kind: Apply, Type: to, Op: stablehlo.Convert, Args: []*Expr{x}, InRange: inRange}
}

// splitAddend returns what an int32 adds a literal to, and that literal.
func splitAddend(e *Expr) (*Expr, int) {
	signs := map[bool]int{true: 1, false: -1}
	if (e.Op == stablehlo.Add || e.Op == stablehlo.Sub) && e.Args[1].Kind == Literal {
		return e.Args[0], signs[e.Op == stablehlo.Add] * dense.Ints(e.Args[1].Value)[0]
	}
	return e, 0
}
