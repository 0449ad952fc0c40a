package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// sameWhenNarrow lists the ops that give the same in int32 as in int64, if their operands and results fit.
var sameWhenNarrow = []*ir.Def{
	stablehlo.Add, stablehlo.Sub, stablehlo.Mul, stablehlo.Div, stablehlo.Rem, stablehlo.Max, stablehlo.Min,
	stablehlo.Compare, stablehlo.Select, stablehlo.Convert,
}

// narrowWide computes in int32 what a nest computes in int64, where the bounds allow. Indices and counts often do.
func (s *survey) narrowWide(n *Nest) {
	s.enter(n)
	isLarge := func(e *Expr) bool { return e.Type == tensor.Int64 && !s.of(e).fits(tensor.Int32) }
	narrowsSum := false
	n.rewrite(func(e *Expr) *Expr {
		switch {
		case isLarge(e) || slices.ContainsFunc(e.Args, isLarge):
			return e
		case e.Kind == Reduced && e.Type == tensor.Int64:
			sum := &Expr{Kind: Reduced, Type: tensor.Int32}
			s.exprs[sum], narrowsSum = s.of(e), true
			return converted(sum, e.Type)
		case !slices.Contains(sameWhenNarrow, e.Op) || e.Args[len(e.Args)-1].Type != tensor.Int64:
			return e
		}
		narrow := *e.withArgs(asInt32)
		if e.Type == tensor.Int64 {
			narrow.Type = tensor.Int32
		}
		return converted(&narrow, e.Type)
	})
	if narrowsSum {
		n.Term = asInt32(n.Term)
	}
}

// asInt32 narrows an int64 that fits, and leaves other types as they are.
func asInt32(e *Expr) *Expr {
	switch {
	case e.Type != tensor.Int64:
		return e
	case e.Kind == Literal:
		return literal(tensor.Int32, dense.Numbers[float64](e.Value)[0])
	case e.Op == stablehlo.Convert:
		return converted(e.Args[0], tensor.Int32)
	}
	return converted(e, tensor.Int32)
}

// ofWide bounds an int64. It keeps only limits that an int32 holds, since a float64 rounds large ones.
func (s *survey) ofWide(e *Expr) bounds {
	var b bounds
	switch {
	case e.Op == stablehlo.Convert && e.Args[0].Type == tensor.Bool:
		return bounds{high: 1}
	case e.Op == stablehlo.Select:
		return s.of(e.Args[1]).union(s.of(e.Args[2]))
	case e.Op == stablehlo.Max || e.Op == stablehlo.Min:
		return s.find(e)
	case e.Op == stablehlo.Convert && !tracked(e.Args[0].Type):
		return typeBounds(e.Type)
	default:
		b = s.find(e)
	}
	if !b.fits(tensor.Int32) {
		return typeBounds(e.Type)
	}
	return b
}
