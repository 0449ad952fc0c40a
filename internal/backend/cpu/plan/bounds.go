package plan

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// bounds holds all the values that an expression or a buffer can have.
type bounds struct {
	low, high float64
	maybeNaN  bool
}

func typeBounds(dtype tensor.DType) bounds {
	if !isInteger(dtype) {
		return bounds{math.Inf(-1), math.Inf(1), true}
	}
	low, high := ir.ElemOf(dtype).IntRange()
	return bounds{low: float64(low), high: float64(high)}
}

func isInteger(dtype tensor.DType) bool { return ir.ElemOf(dtype).IsInteger() }

// tracked reports whether float64 holds a type's values, and the sums of two, exactly enough to bound them.
func tracked(dtype tensor.DType) bool {
	return dtype == tensor.Float32 || isInteger(dtype) && dtype.Size() <= 4
}

// bounded reports whether a survey knows more of some values of a type than the type tells.
func bounded(dtype tensor.DType) bool { return tracked(dtype) || dtype == tensor.Int64 }

func spanning(values ...float64) bounds {
	if b := (bounds{low: slices.Min(values), high: slices.Max(values)}); !math.IsNaN(b.low) {
		return b
	}
	return typeBounds(tensor.Float32)
}

// boundsOf looks at all the elements of a tensor, whose type is bounded.
func boundsOf(t *tensor.Tensor) bounds {
	switch t.DType() {
	case tensor.Int8:
		return extremes(dense.Values[int8](t))
	case tensor.Int32:
		return extremes(dense.Values[int32](t))
	case tensor.Float32:
		return extremes(dense.Values[float32](t))
	}
	return extremes(dense.Numbers[int64](t))
}

func extremes[T dense.Number](values []T) bounds {
	low, high := values[0], values[0]
	for _, value := range values {
		low, high = min(low, value), max(high, value)
	}
	return spanning(float64(low), float64(high))
}

func (b bounds) union(other bounds) bounds {
	return bounds{min(b.low, other.low), max(b.high, other.high), b.maybeNaN || other.maybeNaN}
}

func (b bounds) magnitude() float64 { return max(-b.low, b.high) }

func (b bounds) finite() bool { return !b.maybeNaN && b.magnitude() <= math.MaxFloat32 }

func (b bounds) fits(dtype tensor.DType) bool {
	limits := typeBounds(dtype)
	return b.finite() && b.low >= limits.low && b.high <= limits.high
}

// as returns what becomes of exact values in a type, which rounds or wraps them.
func (b bounds) as(dtype tensor.DType) bounds {
	switch {
	case !b.fits(dtype):
		return typeBounds(dtype)
	case dtype == tensor.Float32:
		return bounds{low: float64(float32(b.low)), high: float64(float32(b.high))}
	}
	return b
}

// survey finds bounds, step by step in a plan's order.
type survey struct {
	buffers map[*Buffer]bounds
	exprs   map[*Expr]bounds // Of the nest at hand.
	nest    *Nest
}

func newSurvey() *survey {
	return &survey{buffers: map[*Buffer]bounds{}, exprs: map[*Expr]bounds{}}
}

func (s *survey) enter(n *Nest) {
	s.nest = n
	clear(s.exprs)
}

// record notes what a step writes. A nest must have been entered.
func (s *survey) record(step Step) {
	_, writes := step.buffers()
	for _, buffer := range writes {
		written := typeBounds(buffer.Type)
		if n, ok := step.(*Nest); ok {
			written = s.of(n.Store.Value)
		}
		if before, ok := s.buffers[buffer]; ok {
			written = written.union(before)
		}
		s.buffers[buffer] = written
	}
}

// maxSurveyed is the longest constant whose values are looked at: enough for any bias.
const maxSurveyed = 1 << 15

func (s *survey) ofBuffer(buffer *Buffer) bounds {
	b, ok := s.buffers[buffer]
	switch {
	case ok:
		return b
	case buffer.narrow != nil:
		b = s.ofBuffer(buffer.narrow)
	case buffer.Storage == Constant && bounded(buffer.Type) && buffer.Count > 0 && buffer.Count <= maxSurveyed:
		b = boundsOf(buffer.Constant.Must())
	default:
		b = typeBounds(buffer.Type)
	}
	s.buffers[buffer] = b
	return b
}

func (s *survey) ofView(v View) bounds {
	if v.Buffer.Storage != Counting {
		return s.ofBuffer(v.Buffer)
	}
	low, high := v.Extent(s.nest.Dims)
	return bounds{low: float64(low), high: float64(high)}
}

func (s *survey) of(e *Expr) bounds {
	b, ok := s.exprs[e]
	if !ok {
		switch {
		case e.Type == tensor.Int64:
			b = s.ofWide(e)
		case tracked(e.Type) && !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !bounded(arg.Type) }):
			b = s.find(e)
		default:
			b = typeBounds(e.Type)
		}
		s.exprs[e] = b
	}
	return b
}

func (s *survey) find(e *Expr) bounds {
	switch e.Kind {
	case Load:
		return s.ofView(s.nest.Operands[e.Operand])
	case Literal:
		return boundsOf(e.Value)
	case Reduced:
		return s.reduced()
	}
	x, y := s.of(e.Args[0]), s.of(e.Args[len(e.Args)-1])
	switch e.Op {
	case stablehlo.Max:
		return bounds{max(x.low, y.low), max(x.high, y.high), x.maybeNaN || y.maybeNaN}
	case stablehlo.Min:
		return bounds{min(x.low, y.low), min(x.high, y.high), x.maybeNaN || y.maybeNaN}
	case stablehlo.RoundEven, stablehlo.RoundAway, stablehlo.Floor, stablehlo.Ceil:
		return bounds{math.Floor(x.low), math.Ceil(x.high), x.maybeNaN}
	case stablehlo.Convert:
		if isInteger(e.Type) && !isInteger(e.Args[0].Type) {
			x = x.truncated()
		}
		return x.as(e.Type)
	}
	switch {
	case !x.finite() || !y.finite():
	case e.Op == stablehlo.Add:
		return spanning(x.low+y.low, x.high+y.high).as(e.Type)
	case e.Op == stablehlo.Sub:
		return spanning(x.low-y.high, x.high-y.low).as(e.Type)
	case e.Op == stablehlo.Mul:
		return spanning(x.low*y.low, x.low*y.high, x.high*y.low, x.high*y.high).as(e.Type)
	case !isInteger(e.Type) || y.low < 1:
	case e.Op == stablehlo.Div:
		return x.union(bounds{})
	case e.Op == stablehlo.Rem:
		return spanning(0, max(x.low, -y.high), min(x.high, y.high))
	}
	return typeBounds(e.Type)
}

// truncated returns the whole numbers that floats convert to. NaN gives 0.
func (b bounds) truncated() bounds {
	if b.maybeNaN {
		b = b.union(bounds{})
	}
	return bounds{low: math.Trunc(b.low), high: math.Trunc(b.high)}
}

func (s *survey) reduced() bounds {
	term, dtype := s.of(s.nest.Term), s.nest.Term.Type
	switch {
	case s.nest.Combine == stablehlo.Max || s.nest.Combine == stablehlo.Min:
		return term
	case s.nest.Combine == stablehlo.Add && term.finite():
		// Twice the exact bound leaves room for any rounding on the way.
		most := 2 * term.magnitude() * float64(dense.Count(s.nest.Inner()))
		return bounds{low: -most, high: most}.as(dtype)
	}
	return typeBounds(dtype)
}
