package stablehlocore

import (
	"fmt"
	"math"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/chlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

var checkRules = rules{
	chlo.ExpectEqual: expectation(equal), chlo.ExpectEqualConst: expectation(equal),
	chlo.ExpectAlmostEqual: expectation(almostEqual), chlo.ExpectAlmostEqualConst: expectation(almostEqual),
	chlo.ExpectClose: expectation(withinULPs),
}

// expectation is the rule of a check. holds compares real elements, and describes what it demands.
func expectation(holds func(e expansion, got, want *ir.Value) (*ir.Value, string)) rule {
	return func(e expansion) []*ir.Value {
		got, want := e.in(0), e.in(-1)
		if len(e.op.Operands()) == 1 {
			want = e.Constant(ir.AttrOf[*ir.Constant](e.op, "value"))
		}
		diag.Require(got.Type() == want.Type(),
			"%s is given %s, but expects %s", e.op.Name(), got.Type().Describe(), want.Type().Describe())
		parts := []func(*ir.Value) *ir.Value{func(x *ir.Value) *ir.Value { return x }}
		if got.Type().IsComplex() {
			parts = []func(*ir.Value) *ir.Value{e.Real, e.Imag}
		}
		for _, part := range parts {
			condition, demand := holds(e, part(got), part(want))
			e.Guard(condition, e.op.Name()+" failed: not all elements are "+demand)
		}
		return nil
	}
}

func equal(e expansion, got, want *ir.Value) (*ir.Value, string) {
	return e.Eq(got, want), "as expected"
}

// alike holds for equal values, infinities too, and for two NaNs.
func (e expansion) alike(x, y *ir.Value) *ir.Value {
	return e.Or(e.Eq(x, y), e.And(e.IsNaN(x), e.IsNaN(y)))
}

func almostEqual(e expansion, got, want *ir.Value) (*ir.Value, string) {
	if !got.Type().IsFloat() && got.Type().Quant() == nil {
		return equal(e, got, want)
	}
	got, want = e.Convert(got, ir.F64), e.Convert(want, ir.F64)
	tolerance := e.op.Float("tolerance")
	near := e.Le(e.Abs(e.Sub(got, want)), e.Like(got, tolerance))
	return e.Or(near, e.alike(got, want)), fmt.Sprintf("within %g of those expected", tolerance)
}

func withinULPs(e expansion, got, want *ir.Value) (*ir.Value, string) {
	diag.Require(got.Type().IsFloat(), "%s compares floats, not %s", e.op.Name(), got.Elem().Describe())
	width := got.Type().Width()
	// A rank counts the floats below a value. Both zeros have the same.
	rank := func(x *ir.Value) *ir.Value {
		raw := e.Convert(e.Bitcast(x, ir.Unsigned(width)), ir.U64)
		magnitude, zero := e.low(raw, width-1), e.LikeInt(raw, math.MinInt64)
		return e.Select(e.Eq(magnitude, raw), e.Add(zero, magnitude), e.Sub(zero, magnitude))
	}
	x, y := rank(got), rank(want)
	unranked := e.Select(e.alike(got, want), e.LikeInt(x, 0), e.LikeInt(x, -1))
	distance := e.Select(e.And(e.IsFinite(got), e.IsFinite(want)), e.Sub(e.Max(x, y), e.Min(x, y)), unranked)
	least, most := e.op.Int("min_ulp_difference"), e.op.Int("max_ulp_difference")
	within := e.And(e.Ge(distance, e.LikeInt(x, int64(least))), e.Le(distance, e.LikeInt(x, int64(most))))
	return within, fmt.Sprintf("%d to %d floats from those expected", least, most)
}
