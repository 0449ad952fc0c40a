package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Gap describes how far a tensor lies from the one that is wanted.
type Gap struct {
	// Size is 0 if they are equal, and infinite if their types or shapes differ. For floats it is the
	// greatest error, relative to the sum of the wanted element's size and their root mean square. For
	// other elements it is the share that differ.
	Size float64
	// Signal and Noise are the sums of the squares of the wanted numbers, and of their errors.
	Signal, Noise float64
	// Example shows the worst element.
	Example string
}

// SQNR returns the ratio of signal to noise in decibels. It is infinite if there is no noise.
func (g Gap) SQNR() float64 {
	if g.Noise == 0 {
		return math.Inf(1)
	}
	return 10 * math.Log10(g.Signal/g.Noise)
}

// Plus returns the gap over both of two calls.
func (g Gap) Plus(other Gap) Gap {
	if other.Size > g.Size {
		g.Size, g.Example = other.Size, other.Example
	}
	g.Signal, g.Noise = g.Signal+other.Signal, g.Noise+other.Noise
	return g
}

// Measure compares two tensors. NaNs and infinities must be the same in both.
func Measure(got, want *tensor.Tensor) Gap { return measure(got, want, false) }

// MeasureFinite is Measure for only the elements that are wanted finite.
func MeasureFinite(got, want *tensor.Tensor) Gap { return measure(got, want, true) }

func measure(got, want *tensor.Tensor, onlyFinite bool) (g Gap) {
	if got == nil {
		return Gap{Size: math.Inf(1), Noise: math.Inf(1), Example: "it is missing"}
	}
	typ := ir.TypeOf(want)
	if ir.TypeOf(got) != typ {
		text := "it is " + ir.TypeOf(got).Describe() + ", not " + typ.Describe()
		return Gap{Size: math.Inf(1), Noise: math.Inf(1), Example: text}
	}
	switch {
	case typ.Elem() == ir.String:
		return differing(dense.Values[string](got), dense.Values[string](want), typ)
	case typ.IsInteger() || typ.Elem() == ir.I1:
		g = differing(dense.Numbers[int64](got), dense.Numbers[int64](want), typ)
	}
	if want.DType() == tensor.Float32 { // The usual case needs no copy.
		return withNumbers(g, dense.Values[float32](got), dense.Values[float32](want), typ, onlyFinite)
	}
	return withNumbers(g, numbers(got), numbers(want), typ, onlyFinite)
}

// withNumbers gives a gap its signal and noise, and for floats its size too.
func withNumbers[T float32 | float64](g Gap, xs, ys []T, typ *ir.Type, onlyFinite bool) Gap {
	g.Signal, g.Noise = 0, 0
	for _, y := range ys {
		if y := float64(y); isFinite(y) {
			g.Signal += y * y
		}
	}
	typical, worst, at := math.Sqrt(g.Signal/float64(len(ys))), 0.0, 0
	for i := range ys {
		x, y := float64(xs[i]), float64(ys[i])
		if x == y || math.IsNaN(x) && math.IsNaN(y) || onlyFinite && !isFinite(y) {
			continue
		}
		off, relative := math.Inf(1), math.Inf(1)
		if isFinite(x) && isFinite(y) {
			off = math.Abs(x - y)
			relative = off / (math.Abs(y) + typical)
		}
		if g.Noise += off * off; relative > worst {
			worst, at = relative, i
		}
	}
	if worst > 0 && (typ.IsFloat() || typ.IsComplex()) {
		g.Size, g.Example = worst, example(at/(len(ys)/typ.Count()), typ, float64(xs[at]), float64(ys[at]))
	}
	return g
}

func example(index int, typ *ir.Type, got, want float64) string {
	return fmt.Sprintf("element %v is %.7g, not %.7g", position(index, typ), got, want)
}

func differing[T comparable](got, want []T, typ *ir.Type) (g Gap) {
	for i := len(want) - 1; i >= 0; i-- {
		if got[i] != want[i] {
			if g.Noise++; g.Example == "" {
				g.Example = fmt.Sprintf("element %v is %#v, not %#v", position(i, typ), got[i], want[i])
			}
		}
	}
	g.Size, g.Signal = g.Noise/float64(max(len(want), 1)), float64(len(want))
	return g
}

func position(index int, typ *ir.Type) tensor.Shape {
	at := dense.Strides(typ.Shape())
	for axis, stride := range at {
		at[axis], index = index/stride, index%stride
	}
	return at
}

// numbers returns a tensor's elements, or the parts of complex ones.
func numbers(t *tensor.Tensor) []float64 {
	switch t.DType() {
	case tensor.String:
		return nil
	case tensor.Complex64:
		t = dense.Vector(dense.View[float32](t.Bytes())...)
	case tensor.Complex128:
		return dense.View[float64](t.Bytes())
	}
	return dense.Numbers[float64](t)
}

func isFinite(x float64) bool { return x-x == 0 }

// Finite reports whether a tensor has no NaN and no infinity.
func Finite(t *tensor.Tensor) bool {
	if t.DType() == tensor.Float32 { // The usual case needs no copy.
		return !slices.ContainsFunc(dense.Values[float32](t), func(x float32) bool { return x-x != 0 })
	}
	return !slices.ContainsFunc(numbers(t), func(x float64) bool { return !isFinite(x) })
}

// Tolerance returns the gap that rounding can leave between two right ways to compute a result of a
// module: that of the coarsest float in which it computes, or none for a result that is not a float.
func Tolerance(m ir.Module, result *tensor.Tensor) float64 {
	if typ := ir.TypeOf(result); !typ.IsFloat() && !typ.IsComplex() {
		return 0
	}
	return FloatTolerance(m)
}

// FloatTolerance is Tolerance for a result that is a float.
func FloatTolerance(m ir.Module) float64 {
	tolerance := tolerances[ir.F32]
	for op := range m.Walk() {
		for _, v := range slices.Concat(op.Operands(), op.Results()) {
			if v.Constant() == nil {
				tolerance = max(tolerance, tolerances[v.Elem()])
			}
		}
	}
	return tolerance
}

var tolerances = map[*ir.Type]float64{ir.F32: 1e-3, ir.F16: 1e-2, ir.BF16: 5e-2}
